"""What a dashboard is told of a history that no loop of this process fills."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.dashboard.plot import Plot
from nbviz.dashboard.settings import Setting
from nbviz.display import clips
from nbviz.playback.kept_clips import KeptEpisodeClips
from nbviz.playback.stored_clips import StoredClips
from nbviz.plot.layout import Layout


def plots_of(callbacks: Iterable[Callback] | None) -> list[Callback]:
    chosen = as_callbacks(callbacks)
    if strays := [one for one in chosen if not isinstance(one, Plot | Setting)]:
        raise TypeError(
            f"A view takes only plots and a Layout, and {type(strays[0]).__name__} needs a run "
            "that is under way in this process. Leave it out."
        )
    return [one for one in chosen if isinstance(one, Plot | Layout)]


def context_of(history: History) -> AgentContext:
    data = internal(history)
    context = AgentContext(train=TrainState(step=_last_step(data)), history=history)
    context.clips = StoredClips(data)
    context.kept_clips = KeptEpisodeClips(data, is_live=False)
    catch_up(context)
    return context


def catch_up(context: AgentContext) -> None:
    """After the history has grown."""
    data = context.history_data
    context.env_info = data.env_info
    for name, further in data.other_sets.items():
        context.further_clips.setdefault(name, StoredClips(further))
    latest = data.played[-1] if data.played else None
    if context.evaluation is not None and context.evaluation is not latest:
        context.evaluation.frame = None
    context.evaluation = latest
    ready = context.clips.ready() if context.clips else {}
    if latest is not None and latest.frame is None and ready:
        clip = ready[max(ready)]  # Perhaps of an earlier evaluation, which starts alike.
        latest.frame = clips.first_frame(clip)


def amounts(context: AgentContext) -> dict[PlotType, object]:
    """For each event, a value that changes with the data behind it, and is false with none."""
    data = context.history_data
    logged = sum(map(len, data.metrics.values()))
    logged += sum(sample.count for sample in data.media.histograms.values())
    logged += sum(sample.count for sample in data.media.images.values())
    evaluations = sum(len(one.evaluations) for one in data.sets().values())
    has_frame = context.evaluation is not None and context.evaluation.frame is not None
    return {
        PlotType.TRAIN_ITERATION: (context.train.step if context.train else 0,),
        PlotType.TRAIN_EPISODE: len(data.episodes) and (len(data.episodes), data.kept),
        PlotType.TRAIN_METRICS: logged,
        PlotType.TRAIN_EVAL: context.evaluation and (evaluations, has_frame),
    }


def _last_step(history: HistoryData) -> int:
    tables = (history.episodes, history.evaluations, *history.metrics.values())
    return int(max(np.fmax.reduce(table["step"], initial=0.0) for table in tables))
