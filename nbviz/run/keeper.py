"""Choosing the training episodes to keep: best, worst, first success, and an even spread."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Episode, Evaluation
from nbviz.core.info import SUCCESS_KEYS, TRAINING
from nbviz.core.kept import BEST, FIRST_SUCCESS, SPREAD, WORST, KeptEpisode
from nbviz.envs import history_envs, hooks
from nbviz.envs.views import layers
from nbviz.run.counter import Ended
from nbviz.run.recorded_envs import RecordedEnv

_PARTS, _MOST_PARTS = 8, 12
"""The spread is the first episode of each part of the steps. Parts merge as a run outgrows them."""


class Keeper:
    """Fills ``history.kept``.

    A tag such as "best" is true of the whole history. So if a better episode cannot be kept, none
    has that tag.

    Attributes:
        hooked: The envs in this process whose hooks ``close`` takes off.
    """

    def __init__(self, context: AgentContext, train: TrainState) -> None:
        self.hooked = hooks.Hooked()
        self._context = context
        self._history = context.history_data
        self._train = train
        self._envs: Sequence[RecordedEnv] = ()
        self._lowest = math.inf
        self._highest = -math.inf
        self._part = 1.0
        self._next_part = 0.0
        self._seeks_success = True
        self._may_end_sooner = True

    def begin(self) -> None:
        """After a resume has filled the history."""
        history = self._history
        returns = history.episodes["episode_return"]
        self._lowest = float(np.fmin.reduce(returns, initial=math.inf))
        self._highest = float(np.fmax.reduce(returns, initial=-math.inf))
        self._part = max((self._train.total_steps or 0) / _PARTS, 1.0)
        if spread := [one.played.step for one in history.kept if SPREAD in one.reasons]:
            self._plan(max(spread))
        stated = (history.metrics.get(TRAINING + key) for key in SUCCESS_KEYS)
        has_succeeded = any(table is not None and (table["value"] > 0).any() for table in stated)
        is_tagged = any(FIRST_SUCCESS in one.reasons for one in history.kept)
        self._seeks_success = not (has_succeeded or is_tagged)
        self.adopt(self._envs)  # An env may be watched before its run begins.

    def adopt(self, envs: Sequence[RecordedEnv]) -> None:
        """Those of a watched env. They also play the episodes from before a resume."""
        self._envs = envs
        for kept in self._history.kept:
            if kept.env_index < len(envs) and history_envs.env_of(self._history, kept) is None:
                with suppress(ValueError):
                    self._remember(kept, envs[kept.env_index])

    def offer(self, step: int, time: float, ended: Ended) -> None:
        """The newest row of the history's episodes. This runs for each: measure any change."""
        is_usual = self._lowest <= ended.episode_return <= self._highest
        stated = _stated_success(ended) if ended.info and self._seeks_success else None
        if is_usual and step < self._next_part and not stated:
            return
        reasons = {FIRST_SUCCESS} if stated else set()
        may_be_success = stated is None and self._seeks_success and self._stands_out(ended)
        if ended.episode_return > self._highest:
            self._highest = ended.episode_return
            reasons.add(BEST)
        if ended.episode_return < self._lowest:
            self._lowest = ended.episode_return
            reasons.add(WORST)
        if step >= self._next_part:
            self._plan(step)
            reasons.add(SPREAD)
        if not reasons:
            return
        episode = _episode_of(ended)
        if may_be_success and (episode is None or episode.terminated):
            reasons.add(FIRST_SUCCESS)
        self._seeks_success &= FIRST_SUCCESS not in reasons
        self._history.kept = self._others(reasons)
        if episode is not None:
            with suppress(ValueError):  # Its worker cannot describe the env.
                self._add(Evaluation([episode], step, time=time), ended, reasons)
        history_envs.forget_unkept(self._history)
        if self._context.kept_clips is not None:
            self._context.kept_clips.update()

    def close(self) -> None:
        self._envs = ()
        self.hooked.detach()
        if self._context.kept_clips is not None:
            self._context.kept_clips.stop()

    def _stands_out(self, ended: Ended) -> bool:
        """Whether it is the first to gain, or to end before the length that all others had."""
        if not (ended.episode_return > self._highest > -math.inf):
            return False
        if ended.episode_return > 0 >= self._highest:
            return True
        if not self._may_end_sooner or len(lengths := self._history.episodes["length"][:-1]) < 2:
            return False
        self._may_end_sooner = bool(lengths.min() == lengths.max())
        return self._may_end_sooner and bool(ended.length < lengths[0])

    def _plan(self, step: int) -> None:
        while step >= self._part * _MOST_PARTS:
            self._part *= 2
        self._next_part = (step // self._part + 1) * self._part

    def _others(self, taken: set[str]) -> tuple[KeptEpisode, ...]:
        """Those that still have a reason, when a new episode has ``taken`` some."""
        staying = []
        parts = set()
        for kept in self._history.kept:
            reasons = kept.reasons - (taken - {SPREAD})
            if SPREAD in reasons:
                part = kept.played.step // self._part
                reasons -= {SPREAD} if part in parts else set()
                parts.add(part)
            if reasons:
                staying.append(kept if reasons == kept.reasons else replace(kept, reasons=reasons))
        return tuple(staying)

    def _add(self, played: Evaluation, ended: Ended, reasons: set[str]) -> None:
        history = self._history
        env = ended.env
        assert env is not None
        info = self._context.names.on(env.about.info)
        row = len(history.episodes) - 1
        kept = KeptEpisode(row, ended.episode_return, frozenset(reasons), env.index, info, played)
        self._remember(kept, env)
        history.kept = (*history.kept, kept)

    def _remember(self, kept: KeptEpisode, env: RecordedEnv) -> None:
        """Unasked, nbviz plays only an env of a kind that it knows, or that it evaluates on.

        Another may drive a machine.
        """
        evaluated = self._context.env
        kind = None if evaluated is None else type(list(layers(evaluated))[-1]).__name__
        if env.about.draws and (env.about.is_stock or env.about.kind == kind):
            env.allow_unasked()
        history_envs.remember_env_of(self._history, kept, env)


def _stated_success(ended: Ended) -> bool | None:
    """``None`` if the env's ``info`` does not say."""
    for key in SUCCESS_KEYS:
        if ended.info and key in ended.info:
            return ended.info[key] > 0
    return None


def _episode_of(ended: Ended) -> Episode | None:
    if ended.env is None:
        return None
    try:
        episode = ended.env.take(int(ended.length))
    except Exception:  # Its actions may be anything, and the training matters more.
        return None
    if episode is not None:
        episode.episode_return = ended.episode_return
        episode.summaries = dict(ended.info or {})
    return episode
