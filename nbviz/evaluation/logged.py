"""Putting an evaluation that was played elsewhere where a run's own go."""

from __future__ import annotations

from nbviz.core.context import PlayState
from nbviz.core.episode import Evaluation, filmed_clip
from nbviz.core.events import PlotType
from nbviz.dashboard.callback_list import CallbackList
from nbviz.display import clips


def announce(evaluation: Evaluation, callbacks: CallbackList, *, may_replace: bool) -> None:
    """Keep it, and send the hooks of an evaluation that has no episodes."""
    context = callbacks.context
    history, latest = context.history_data, context.evaluation
    if clip := filmed_clip(evaluation):
        evaluation.frame = clips.first_frame(clip)
    elif latest is not None:  # The panel that plays the earlier clips needs one.
        evaluation.frame = latest.frame
    is_again = False
    if latest is not None:
        latest.frame = None
        is_again = may_replace and latest.logged is not None and latest.step == evaluation.step
    context.play = PlayState(planned=0, render=lambda: None)
    try:
        callbacks.send("on_play_begin")
        context.evaluation = evaluation
        history.add_evaluation(evaluation, replaces=is_again)
        callbacks.send("on_evaluation_end", history.set_name)
        callbacks.send("on_play_end")
    finally:
        context.play = None
    callbacks.listener.notify(PlotType.TRAIN_EVAL)
