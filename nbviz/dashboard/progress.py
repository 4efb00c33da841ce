"""The words of the progress line."""

from __future__ import annotations

import json

import numpy as np

from nbviz.core.completion_curves import curves_among
from nbviz.core.context import RECENT_EPISODES, AgentContext, PlayState, TrainState
from nbviz.core.history import HistoryData
from nbviz.core.text import duration, short
from nbviz.display.viewer import Status


def progress(context: AgentContext, *, ending: str | None = None) -> Status:
    """``ending`` is a word for how the run ended, once it has."""
    if context.train is not None:
        parts, fraction = _training(context, context.train, ending is not None)
    elif context.play is not None:
        parts = _playing(context.play)
        fraction = None
    else:
        parts, fraction = [], None
    text = " · ".join(filter(None, [context.history_data.name, *parts, ending]))
    return Status(text, fraction, _recovery(context.train), _pause(context.train))


def _pause(train: TrainState | None) -> int:
    """As long as three steps take. A language model's may take a minute each."""
    steps = train.step - train.start[0] if train else 0
    return int(3 * (train.time - train.start[1]) / steps) if train and steps else 0


def _recovery(train: TrainState | None) -> str:
    if train is None:
        return ""
    if train.directory is None:
        return "nbviz.show(run)"
    return f"nbviz.attach({json.dumps(train.directory.as_posix(), ensure_ascii=False)})"


def _training(
    context: AgentContext, train: TrainState, over: bool
) -> tuple[list[str], float | None]:
    history, total = context.history_data, train.total_steps
    steps, seconds = train.step - train.start[0], train.elapsed - train.start[1]
    unit = history.x_label_at(train.step)
    parts = [f"{train.step:,} / {total:,} {unit}" if total else f"{train.step:,} {unit}"]
    fraction = left = None
    if total:
        fraction = min(train.step / total, 1.0)
        left = seconds * max(total - train.step, 0) / steps if steps else None
    elif planned := train.iterations:
        done = train.iteration + over
        fraction = done / planned
        left = seconds * (planned - done) / done if done else None
        parts.append(f"iteration {train.iteration + 1:,} / {planned:,}")
    if steps:
        parts.append(f"{short(steps / seconds, 2)} {unit}/s")
    parts.append(duration(train.elapsed) if over or left is None else f"{duration(left)} left")
    return [*parts, *results(history)], fraction


def results(history: HistoryData) -> list[str]:
    parts, recent = [], history.episodes["episode_return"][-RECENT_EPISODES:]
    if len(recent := recent[np.isfinite(recent)]):
        parts.append(f"return {short(float(recent.mean()))}")
    if (curves := curves_among(history.metrics)) and (table := history.metrics[curves.reward]):
        parts.append(f"reward {short(table.last('value'))}")
    for name, evaluated in history.sets().items():
        if len(evaluated.evaluations):
            parts.append(f"{name} {short(evaluated.evaluations.last('return_mean'))}")
    return parts


def _playing(play: PlayState) -> list[str]:
    number = len(play.episodes) + (not play.episodes or play.episode is not play.episodes[-1])
    return [
        f"episode {number:,} / {play.planned:,}",
        f"step {len(play.episode):,}",
        f"return {short(play.episode.episode_return, 4)}",
    ]
