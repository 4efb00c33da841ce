"""The one answer to "where do I get this env", for evaluation, replay, the worker and diagnosis."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any, NamedTuple

from gymnasium.vector import VectorEnv

from nbviz.core.random_state import isolated, seed_globals
from nbviz.envs import frames, normalization, sources
from nbviz.envs.adapters import adapter_for
from nbviz.envs.api import FILMING, RECORDING, EnvSource
from nbviz.envs.connections import ConnectedError
from nbviz.envs.copier import Memo
from nbviz.envs.library import EnvCopier
from nbviz.envs.sandbox import Contained, Sandbox
from nbviz.envs.snapshot import Snapshot
from nbviz.envs.traits import traits_of
from nbviz.envs.views import layers

_CONVERTING = {"NumpyToTorch", "ArrayConversion"}


class Opened(NamedTuple):
    """An env to play on. ``links`` lead from the parts of the user's env to this one's."""

    env: Any
    links: Memo


class EnvRecipe:
    """Makes an env in one fixed state, as often as it is asked.

    What it gives is a copy wherever that can be had. An env that the user has named is stepped
    itself if a seeded reset starts it anew anyway, or if no exact copy can be made.

    Attributes:
        given: The user's env, or what their id or factory made. It may be another library's.
        own: That as a Gymnasium env or vector env; ``None`` for a training env, which is only
            copied.
        copier: Of a single env, or of the first sub-env. ``why_no_copier`` says why there is none.
    """

    def __init__(self, copier: EnvCopier | None = None) -> None:
        self.source: EnvSource | None = None
        self.given: Any = None
        self.own: Any = None
        self.copier = copier
        self.why_no_copier = ValueError("it has no single env to copy")
        self._others: dict[int, EnvCopier] = {}
        self._idle: list[Opened] = []

    @classmethod
    def copy_of(cls, env: object) -> EnvRecipe:
        """Of the env as it is now. Raises ``ValueError``, with the cause alone, if it cannot."""
        recipe = cls(adapter_for(env).copier())
        recipe.given = env
        return recipe

    @classmethod
    def of(cls, source: EnvSource) -> EnvRecipe:
        """Of an id, a factory or an env. ``close`` closes what this has had made."""
        recipe = cls()
        recipe.source = source
        recipe.given = _make(source)
        recipe.own = sources.playable(recipe.given)
        recipe.renew()
        return recipe

    @property
    def is_held(self) -> bool:
        """Whether the user holds the env, and so may read it or change it."""
        return self.given is self.source

    @property
    def is_watched(self) -> bool:
        """Whether the user expects each episode in a window, a video, a log or a monitor."""
        if self.own is None or isinstance(self.source, str):
            return False
        names = {type(layer).__name__ for layer in layers(self.own)}
        if self.is_held and (names & RECORDING or not (self.copier and self.copier.is_stock)):
            return True
        shows = self.own.render_mode == "human" or bool(names & FILMING)
        return shows or any(map(_holds_file, layers(self.own)))

    @property
    def lanes(self) -> int:
        """How many different single envs an evaluation opens: the copies of a vector env's."""
        is_vector = isinstance(self.own, VectorEnv) and not self._steps_own
        return (adapter_for(self.own).size or 1) if is_vector else 1

    def renew(self) -> None:
        """Take the env as it is now. One that has been closed since stays as it was."""
        if self.own is None or (self.copier and self.copier.is_stock and not self.is_held):
            return
        try:
            self.copier = self._copier_of(0)
        except ValueError as error:
            self.why_no_copier = error
        else:
            self._others.clear()
            self.rest()

    def rest(self) -> None:
        """Let go of the copies that were kept to be used again."""
        self._idle.clear()

    def close(self) -> None:
        if self.own is not None and not self.is_held:
            sources.close(self.own)

    @contextmanager
    def open(self, *, may_step_own: bool = False, fresh: bool = False) -> Iterator[Any]:
        """A single env whose episodes leave no trace, or ``ValueError`` with the cause alone.

        Args:
            may_step_own: Allow the user's own env, where no exact copy can be made.
            fresh: The caller will change it in ways that a reset does not undo.
        """
        with self.open_linked(may_step_own=may_step_own, fresh=fresh) as opened:
            yield opened.env

    def open_linked(
        self, *, may_step_own: bool = False, fresh: bool = False
    ) -> AbstractContextManager[Opened]:
        """As ``open``, with the links that a copy of a policy needs."""
        copier, own = self.copier, self.own
        is_free = own is not None and not isinstance(own, VectorEnv)
        is_free = is_free and (may_step_own or not self.is_held)
        draws = is_free and frames.renders(own.render_mode) and not self._has_recorders
        if copier and (self._copies_well or not draws):
            return self._copy(copier, fresh=fresh)
        if self._remakes:
            return self._remake(Sandbox())
        if is_free and (may_step_own or not isinstance(self.why_no_copier, ConnectedError)):
            return self._own()
        raise ValueError(str(self.why_no_copier))

    @contextmanager
    def open_beside(self) -> Iterator[Any]:
        """A copy for one of an evaluation's episodes that are played together."""
        assert self.copier is not None
        with self._copy(self.copier, keeps_files=self._is_named) as opened:
            yield opened.env

    @contextmanager
    def open_to_evaluate(self, lane: int = 0) -> Iterator[Opened]:
        """As ``open``. But an env that the user has named keeps its files and its recorders."""
        with ExitStack() as stack:
            if self._remakes:
                yield stack.enter_context(self._remake(Sandbox(files=False)))
            elif self._steps_own:
                yield stack.enter_context(self._own())
            else:
                assert self.copier is not None
                if lane and lane not in self._others:
                    self._others[lane] = self._copier_of(lane)
                copier = self._others.get(lane, self.copier)
                opened = stack.enter_context(self._copy(copier, keeps_files=self._is_named))
                if self._is_named and not isinstance(self.own, VectorEnv):
                    self._put_recorders_in(opened, stack)
                yield opened

    @property
    def _is_named(self) -> bool:
        return self.own is not None and not isinstance(self.source, str)

    @property
    def _has_recorders(self) -> bool:
        return any(type(layer).__name__ in RECORDING for layer in layers(self.own))

    @property
    def _copies_well(self) -> bool:
        """A training env's copy is checked against it instead, and an id's has no settings."""
        copier = self.copier
        return bool(copier and (copier.is_exact or copier.is_stock or not self._is_named))

    @property
    def _steps_own(self) -> bool:
        if self.copier is None or not self._is_named:
            return self.copier is None
        if isinstance(self.own, VectorEnv) and _needs_singles(self.own):
            return False
        stack = list(layers(self.own))
        logs = any(_holds_file(layer) for layer in stack if type(layer).__name__ not in RECORDING)
        converts = any(type(layer).__name__ in _CONVERTING for layer in stack)
        cannot = logs or converts or self.own.render_mode == "human" or not self.copier.is_exact
        return cannot or self.copier.is_stock

    @property
    def _remakes(self) -> bool:
        """Whether the factory is called again each time, since its env cannot be copied exactly."""
        if not sources.is_factory(self.source) or isinstance(self.own, VectorEnv):
            return False
        is_bound = isinstance(self.why_no_copier, ConnectedError) or self.is_watched
        return not (self._copies_well or is_bound)

    def _copier_of(self, lane: int) -> EnvCopier:
        own = self.own
        if not isinstance(own, VectorEnv):
            return Snapshot(own, link_all=self.is_held)
        if _needs_singles(own):
            return adapter_for(own).copier(lane)
        names = {type(wrapper).__name__ for wrapper in adapter_for(own).wrappers}
        if not adapter_for(own).size or names - _CONVERTING - {"RecordEpisodeStatistics"}:
            raise ValueError("it has no single env to copy")
        return adapter_for(own.unwrapped).copier(lane)

    @contextmanager
    def _copy(
        self, copier: EnvCopier, *, fresh: bool = False, keeps_files: bool = False
    ) -> Iterator[Opened]:
        reuses = copier.is_stock and copier is self.copier and not fresh
        with ExitStack() as stack:
            sandbox = stack.enter_context(closing(Sandbox()))
            opened = self._take_idle() if reuses else None
            if opened is None:
                links: Memo = {}
                with isolated(), sandbox:  # A constructor may draw random numbers.
                    opened = Opened(copier(links), links)
            if reuses:
                stack.callback(self._idle.append, opened)
            stack.callback(sources.release, opened.env)
            env = opened.env
            sandbox.connects = False
            if keeps_files:
                sandbox.let_files_through()
            yield Opened(env if copier.is_stock else Contained(env, sandbox), opened.links)

    def _take_idle(self) -> Opened | None:
        with suppress(IndexError):  # Not tested first, since a replay's thread may take one too.
            return self._idle.pop()
        return None

    def _put_recorders_in(self, copy: Opened, undo: ExitStack) -> None:
        """The user's own monitors and video recorders take their places around the copy."""
        if not self._has_recorders:
            return
        *wrappers, base = layers(self.own)
        inner = copy.links[id(base)]
        for wrapper in reversed(wrappers):
            if type(wrapper).__name__ in RECORDING:
                undo.callback(setattr, wrapper, "env", wrapper.env)
                copy.links[id(wrapper)] = wrapper
            layer = copy.links[id(wrapper)]
            layer.env = inner
            inner = layer
        copy.env.env = inner  # What is outermost is the sandbox.

    @contextmanager
    def _remake(self, sandbox: Sandbox) -> Iterator[Opened]:
        assert self.source is not None
        with closing(sandbox):
            with isolated(), sandbox:
                seed_globals(0)
                env = sources.playable(sources.make(self.source))
            try:
                yield Opened(Contained(env, sandbox), {})
            finally:
                with sandbox:
                    sources.close(env)

    @contextmanager
    def _own(self) -> Iterator[Opened]:
        try:
            yield Opened(self.own, {id(part): part for part in (self.given, *layers(self.own))})
        finally:
            if not self.is_held:
                sources.release(self.own)


def _make(source: EnvSource) -> Any:
    """With no pyplot figure or window, unless the env is made to show one."""
    if not (isinstance(source, str) or sources.is_factory(source)):
        return source
    with isolated():
        with closing(Sandbox(files=isinstance(source, str))) as sandbox, sandbox:
            made = sources.make(source)
        return sources.make(source) if getattr(made, "render_mode", None) == "human" else made


def _needs_singles(env: VectorEnv[Any, Any, Any]) -> bool:
    """Whole games and frozen statistics take a hand on each single env."""
    traits = traits_of(env)
    games = traits.shielded or traits.life_wrappers or traits.scored_in_info
    return bool(games or normalization.read(env))


def _holds_file(layer: object) -> bool:
    own = [value for name, value in vars(layer).items() if name != "env"]
    near = (value for one in own for value in getattr(one, "__dict__", {}).values())
    return any(isinstance(value, io.IOBase) for value in (*own, *near))
