"""A transform that reports a TorchRL env's steps and episodes to a run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np
from tensordict import TensorDictBase
from torchrl.envs import Compose, EnvBase, Transform, TransformedEnv

from nbviz.core import checks
from nbviz.core.events import Need
from nbviz.envs.traits import traits_of
from nbviz.envs.views import View, view_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.integrations.torchrl import parts
from nbviz.integrations.torchrl.parts import Seen, Tap
from nbviz.rollout.returns import ReturnReader
from nbviz.run.counter import Mask
from nbviz.run.reporter import Reporter
from nbviz.run.tap import BatchTap, End
from nbviz.run.training_env import adopt_outer, callers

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
    """Changes nothing. Its clones share ``tap``, and its deep copies have none."""

    def __init__(self) -> None:
        super().__init__()
        self.tap: _TensorTap | None = None

    def _inv_call(self, tensordict: TensorDictBase) -> TensorDictBase:
        if tap := self._counting_tap():
            tap.keep_action(tensordict)
        return tensordict

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        if tap := self._counting_tap():
            tap.step(tensordict, next_tensordict)
        return next_tensordict

    def _reset_env_preprocess(self, tensordict: TensorDictBase) -> TensorDictBase:
        if tap := self._counting_tap():
            tap.expect_reset()
        return tensordict

    def _reset(
        self, tensordict: TensorDictBase, tensordict_reset: TensorDictBase
    ) -> TensorDictBase:
        if tap := self._counting_tap():
            tap.reset(tensordict, tensordict_reset)
        return tensordict_reset

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        return tensordict

    def _counting_tap(self) -> _TensorTap | None:
        """Once the run has ended, the env works as it did before."""
        if self.tap is None or self.tap.reporter.history.finished or _playing.get():
            return None
        return self.tap


class _Layer(TransformedEnv):  # type: ignore[misc]
    """Put around the user's env. TorchRL reads attributes through it, and this sets them too."""

    _is_built = False

    def __init__(self, base_env: EnvBase, transform: Transform) -> None:
        super().__init__(base_env, transform)
        self._is_built = True

    def __setattr__(self, name: str, value: object) -> None:
        if self._passes_on(name):
            setattr(self.base_env, name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if self._passes_on(name):
            delattr(self.base_env, name)
        else:
            super().__delattr__(name)

    def _passes_on(self, name: str) -> bool:
        """TorchRL keeps its own state under private names, and those that the layer has."""
        if name.startswith("_") or not self._is_built:
            return False
        return not (name in vars(self) or name in self._modules or hasattr(TransformedEnv, name))


def watch(env: EnvBase, view: View, reporter: Reporter, reader: ReturnReader | None) -> EnvBase:
    """Like ``append_transform``, this changes a ``TransformedEnv`` in place, and wraps any other.

    The user's transforms keep their places, and go on being the objects that the user holds.
    """
    base, transforms = parts.split(env)
    tap = next((one for one in transforms if isinstance(one, Tap)), None)
    watcher = next((one for one in transforms if isinstance(one, Watch)), None)
    if tap is None:
        tap = Tap(base)
        if not isinstance(env, TransformedEnv):
            env = _Layer(env, Compose(tap))
        else:
            holder = env
            while holder.base_env is not base:
                holder = holder.base_env
            holder.base_env = _Layer(base, tap)
            holder.empty_cache()
    if watcher is None:
        watcher = Watch()
        env.append_transform(watcher)
    watcher.tap = _TensorTap(reporter, env, view, tap.seen, reader)
    return env


class _TensorTap(BatchTap):
    """Only a single env is checked: the view of a batch is of none of the envs that train."""

    watches_draws = False

    def __init__(
        self, reporter: Reporter, env: EnvBase, view: View, seen: Seen, reader: ReturnReader | None
    ) -> None:
        traits = replace(traits_of(view), shielded=False)  # Rewards are read under the transforms.
        super().__init__(reporter, view, traits, reader, Need.NOTHING, env.batch_size.numel())
        self._view = view
        self._seen = seen
        self._done_keys = list(env.done_keys)
        self._reset_keys = list(env.reset_keys)
        self._is_batch = bool(env.batch_size)
        self._transforms = len(parts.split(env)[1])
        self._last: TensorDictBase | None = None
        self._action: object = None
        self._generator: object = None
        self.adopt()
        seen.observes = self._is_checking()
        reporter.at_end.append(self._report_late_ends)

    def first_action(self, actions: object) -> object:
        return actions

    def first_observation(self, observations: object) -> object:
        return self._seen.observation

    def expect_reset(self) -> None:
        if self._is_checking():
            self.before_reset(None, None)
            self._generator = self._view.np_random

    def reset(self, given: TensorDictBase | None, data: TensorDictBase) -> None:
        self._report_late_ends()
        self._seen.take_rewards()  # A transform may take steps of its own in a reset.
        if data.numel() != len(self.playing):  # A stateless env takes batches of any size.
            self.resize(data.numel())
        if checker := self.recording_checker():
            self._was_seeded(checker)
        which = None if given is None else parts.flags(given, self._reset_keys, "_reset")
        which = np.ones_like(self.playing) if which is None else which
        self.abandon(which)
        self.after_reset(which.nonzero()[0].tolist(), None)

    def keep_action(self, given: TensorDictBase) -> None:
        """Before the step, in which the env may change it in place."""
        if self._is_checking():
            self._action = None if given.batch_dims else self._view.action_in(given)

    def step(self, given: TensorDictBase, data: TensorDictBase) -> None:
        if not self._has_looked_outwards:
            self._look_outwards()
        if checker := self.recording_checker():
            self._show_action(checker)
        asked = parts.flags(given, (), "_step")
        live = np.ones_like(self.playing) if asked is None else asked
        if not self.reporter.context.info.ignores(data.keys()):
            self.counter.infos.add(parts.single_numbers(data), live, None)
        self._last = data
        ends = self._ends(live | (self.counter.lengths > 0))
        observations = self._seen.observations_in(data) if ends else None
        self.after_step(live, observations, self._seen.take_rewards(), ends, was_reset=False)
        self.restart((end.env for end in ends), None)  # Some envs reset themselves.
        self._seen.observes = self._is_checking()

    def _look_outwards(self) -> None:
        """Transforms that were added after ``watch`` are not in the evaluation's env."""
        self._has_looked_outwards = True
        if self.checker is None:
            return
        holders = list(filter(self._is_on, callers()))
        if holders and len(parts.split(holders[-1])[1]) != self._transforms:
            adopt_outer(self.reporter, view_of(holders[-1]))
        if self._is_batch and self.checker.waiting:
            self.checker.abandon()

    def _is_on(self, env: object) -> bool:
        return any(isinstance(one, Watch) and one.tap is self for one in parts.split(env)[1])

    def _show_action(self, checker: EnvChecker) -> None:
        if self._was_seeded(checker) and checker.recording:
            checker.after_reset(None)  # A collector's set_seed resets the env under its transforms.
        if self._action is None:
            checker.abandon()
        self.before_step(self._action)

    def _was_seeded(self, checker: EnvChecker) -> bool:
        """A transform is not told of a seed, but a Gymnasium env then has a new generator."""
        if self._generator is self._view.np_random:
            return False
        self._generator = self._view.np_random
        seed = getattr(self._view.innermost, "np_random_seed", None)
        if seed is None:
            checker.abandon()  # No copy could begin as this episode has.
        else:
            checker.before_reset(seed, None)
        return seed is not None

    def _ends(self, stepped: Mask) -> list[End]:
        """Of the last step, among the envs whose episode has had a step."""
        data = self._last
        done = None if data is None else parts.flags(data, self._done_keys, "done")
        if done is None or len(done) != len(stepped):
            return []
        return [self._end_of(index, data) for index in (done & stepped).nonzero()[0].tolist()]

    def _end_of(self, index: int, data: TensorDictBase) -> End:
        if self._reader is None:
            return End(index)
        last = data.reshape(-1)[index].flatten_keys("/")
        return End(index, self.own_score(dict(last.items())))

    def _report_late_ends(self) -> None:
        """A transform that was added after this one may have set ``done``."""
        ends = self._ends(self.counter.lengths > 0)
        games = [game for end in ends for game in self.end(end, was_reset=False)]
        self.restart((end.env for end in ends), None)
        if games:
            self.reporter.report(0, games)

    def _is_checking(self) -> bool:
        checker = None if self._is_batch else self.checker
        return checker is not None and (checker.waiting or checker.recording)

    def __deepcopy__(self, memo: object) -> None:
        return None

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        if not self.reporter.history.finished:
            checks.warn(_ELSEWHERE)
        return type(None), ()
