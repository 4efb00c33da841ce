"""Watching an env that is not Gymnasium's."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from nbviz.envs.views import View
from nbviz.rollout.returns import ReturnReader
from nbviz.run.reporter import Reporter
from nbviz.run.watch import Watched, watched


class WatchedPlain(Watched):
    """An object of a plain class, whose own methods and attributes are still within reach."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return super().reset(seed=seed, options=options)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._plain.render(*args, **kwargs)

    @property
    def _plain(self) -> Any:
        return vars(self.env)["env"]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "env" not in vars(self):
            raise AttributeError(name)
        return getattr(self._plain, name)

    def __setattr__(self, name: str, value: object) -> None:
        """``env.difficulty = 2`` has to reach the env, as it did before it was watched."""
        own = name[0] == "_" or name == "env" or hasattr(type(self), name)
        if own:
            object.__setattr__(self, name, value)
        else:
            setattr(self._plain, name, value)


def callers() -> Iterator[object]:
    """The objects whose methods are on the call stack, from the innermost.

    A wrapper that was put around a watched env can be found in no other way.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_varnames[:1] == ("self",):
            yield frame.f_locals.get("self")
        frame = frame.f_back


def watch_any(env: Any, run: Reporter, reader: ReturnReader | None) -> Any:
    if not isinstance(env, View):
        return watched(env, run, reader)
    own = env.watched(run, reader)
    return WatchedPlain(env, run, reader) if own is None else own
