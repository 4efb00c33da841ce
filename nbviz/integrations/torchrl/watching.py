"""A transform that reports a TorchRL env's steps and episodes to a run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from torchrl.envs import Compose, Transform, TransformedEnv

from nbviz.core import checks
from nbviz.core.events import Need
from nbviz.core.internal import internal
from nbviz.envs.traits import traits_of
from nbviz.envs.views import View, view_of
from nbviz.integrations.torchrl import parts
from nbviz.integrations.torchrl.parts import Seen, Tap
from nbviz.rollout.returns import ReturnReader, read_return
from nbviz.run.counting import Ended, EpisodeCounter
from nbviz.run.reporter import Reporter
from nbviz.run.watch_views import callers

_playing = ContextVar("playing", default=False)
_ELSEWHERE = (
    "A watched env is being sent to another process, where its steps are not counted. Watch a "
    "ParallelEnv in this process, or report each batch with run.advance and run.log_episodes."
)


@contextmanager
def uncounted() -> Iterator[None]:
    """For nbviz's own play on an env that may be watched."""
    token = _playing.set(True)
    try:
        yield
    finally:
        _playing.reset(token)


class Watch(Transform):  # type: ignore[misc]
    """Changes nothing. Its clones share ``counter``, and its deep copies have none."""

    def __init__(self) -> None:
        super().__init__()
        self.counter: _Counter | None = None

    def _step(self, tensordict: Any, next_tensordict: Any) -> Any:
        if self._counts():
            self.counter.step(tensordict, next_tensordict)  # type: ignore[union-attr]
        return next_tensordict

    def _reset_env_preprocess(self, tensordict: Any) -> Any:
        if self._counts():
            self.counter.before_reset()  # type: ignore[union-attr]
        return tensordict

    def _reset(self, tensordict: Any, tensordict_reset: Any) -> Any:
        if self._counts():
            self.counter.after_reset(tensordict, tensordict_reset)  # type: ignore[union-attr]
        return tensordict_reset

    def forward(self, tensordict: Any) -> Any:
        return tensordict

    def _counts(self) -> bool:
        """Once the run has ended, the env works as it did before."""
        return self.counter is not None and self.counter.is_open and not _playing.get()


def watch(env: Any, view: View, run: Reporter, reader: ReturnReader | None) -> Any:
    """Like ``append_transform``, this changes a ``TransformedEnv`` in place, and wraps any other.

    The user's transforms keep their places, and go on being the objects that the user holds.
    """
    base, transforms = parts.split(env)
    tap = next((one for one in transforms if isinstance(one, Tap)), None)
    watcher = next((one for one in transforms if isinstance(one, Watch)), None)
    if tap is None:
        tap = Tap(base)
        if not isinstance(env, TransformedEnv):
            env = TransformedEnv(env, Compose(tap))
        else:
            holder = env
            while holder.base_env is not base:
                holder = holder.base_env
            holder.base_env = TransformedEnv(base, tap)
            holder.empty_cache()
    if watcher is None:
        env.append_transform(watcher := Watch())
    watcher.counter = _Counter(env, view, tap.seen, run, reader)
    return env


class _Counter:
    def __init__(
        self, env: Any, view: View, seen: Seen, run: Reporter, reader: ReturnReader | None
    ) -> None:
        self._run, self._reader, self._view, self._seen = run, reader, view, seen
        self._history = internal(run.context.history)
        self._done_keys, self._reset_keys = list(env.done_keys), list(env.reset_keys)
        self._transforms: int | None = len(parts.split(env)[1])
        """How many there were at ``watch``; ``None`` after the first step."""
        self._counter = EpisodeCounter(env.batch_size.numel(), Need.NOTHING, info=run.info)
        self._stepped = np.zeros(env.batch_size.numel(), dtype=bool)
        """Which envs are in an episode that has had a step."""
        self._last: Any = None
        self._generator: Any = None
        self._checker = run.adopt(view, traits_of(view), own_score=reader is not None)
        self._is_batch = bool(env.batch_size)
        seen.observes = self._is_checking()
        run.report_at_end(self._late_ends)

    @property
    def is_open(self) -> bool:
        return not self._history.finished

    def before_reset(self) -> None:
        if self._checker is not None and self._is_checking():
            self._checker.before_reset(None, None)
            self._generator = self._view.np_random

    def after_reset(self, given: Any, data: Any) -> None:
        ended = self._late_ends()
        self._seen.take_rewards()  # A transform may take steps of its own in a reset.
        if data.numel() != len(self._stepped):  # A stateless env takes batches of any size.
            self._counter = EpisodeCounter(data.numel(), Need.NOTHING, info=self._run.info)
            self._stepped = np.zeros(data.numel(), dtype=bool)
        which = parts.flags(given, self._reset_keys, "_reset")
        which = np.ones_like(self._stepped) if which is None else which
        self._run.abandoned.add(int(np.count_nonzero(which & self._stepped)))
        self._counter.restart(which, None)
        self._stepped &= ~which
        if (checker := self._checker) is not None and checker.recording:
            self._was_seeded(checker)
            checker.after_reset(self._seen.observation)
        if ended:
            self._run.report(0, ended)

    def step(self, given: Any, data: Any) -> None:
        if self._transforms is not None:
            self._look_outwards()
        rewards, asked = self._seen.take_rewards(), parts.flags(given, (), "_step")
        live = np.ones_like(self._stepped) if asked is None else asked
        self._counter.count(live, rewards)
        if not self._run.info.ignores(data.keys()):
            self._counter.infos.add(parts.single_numbers(data), live, None)
        self._stepped |= live
        self._last = data
        steps, ended = int(np.count_nonzero(live)), self._late_ends()
        self._run.not_finite.check_rewards(rewards, steps)
        if ended:
            self._run.not_finite.check_observation(self._seen.observations_in(data), steps)
        if (checker := self._checker) is not None and checker.recording:
            self._check(checker, given, rewards, bool(ended))
        self._run.report(steps, ended)

    def _look_outwards(self) -> None:
        """Transforms that were added after ``watch`` are not in the evaluation's env."""
        known, self._transforms = self._transforms, None
        if self._checker is None:
            return
        *_, outermost = (None, *filter(self._is_watched_by_this, callers()))
        if outermost is not None and len(parts.split(outermost)[1]) != known:
            self._run.adopt_outer(view_of(outermost))
        if self._is_batch and self._checker.waiting:
            self._checker.abandon()  # The view's env is not one of those that train.

    def _is_watched_by_this(self, env: object) -> bool:
        return any(isinstance(one, Watch) and one.counter is self for one in parts.split(env)[1])

    def _check(self, checker: Any, given: Any, rewards: Any, ended: bool) -> None:
        action = self._view.action_in(given)
        if self._was_seeded(checker) and checker.recording:
            checker.after_reset(None)  # A collector's set_seed resets the env under its transforms.
        if action is None or given.batch_dims:
            checker.abandon()
        elif checker.recording:
            checker.before_step(action, watch_draws=False)
            checker.after_step(self._seen.observation, rewards, ended)
        self._seen.observes = self._is_checking()

    def _was_seeded(self, checker: Any) -> bool:
        """A transform is not told of a seed, but a Gymnasium env then has a new generator."""
        generator, self._generator = self._generator, self._view.np_random
        if generator is self._generator:
            return False
        if (seed := getattr(self._view.innermost, "np_random_seed", None)) is None:
            checker.abandon()  # No copy could begin as this episode has.
        else:
            checker.before_reset(seed, None)
        return seed is not None

    def _late_ends(self) -> list[Ended]:
        """Read again at a reset, since a transform added after this one may have set ``done``."""
        data = self._last
        done = None if data is None else parts.flags(data, self._done_keys, "done")
        if (
            done is None
            or len(done) != len(self._stepped)
            or not (done := done & self._stepped).any()
        ):
            return []
        games = []
        for index in done.nonzero()[0].tolist():
            game = self._counter.end(index, None, None, was_reset=False)
            if game is not None and self._reader is not None:
                last = data.reshape(-1)[index].flatten_keys("/")
                game = game._replace(episode_return=read_return(self._reader, dict(last.items())))
            games += [] if game is None else [game]
        self._counter.restart(done, None)
        self._stepped &= ~done
        return games

    def _is_checking(self) -> bool:
        checker = None if self._is_batch else self._checker
        return checker is not None and (checker.waiting or checker.recording)

    def __deepcopy__(self, memo: object) -> None:
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_open:
            checks.warn(_ELSEWHERE)
        return type(None), ()
