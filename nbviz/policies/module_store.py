"""A torch module's weights, as a plain state dict."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from nbviz.core.protocols import CheckpointStore

_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
"""What DataParallel and torch.compile put before each key."""
_USUAL_KEYS = ("state_dict", "model_state_dict", "model")


class ModuleStore(CheckpointStore):
    suffix = ".pt"

    def __init__(self, module: torch.nn.Module) -> None:
        self._module: torch.nn.Module = getattr(module, "_orig_mod", module)

    def save(self, path: Path) -> None:
        state = self._module.state_dict()
        for name, value in state.items():  # So that the file opens where there is no GPU.
            state[name] = value.cpu() if isinstance(value, torch.Tensor) else value
        with path.open("wb") as file:
            torch.save(state, file)

    def load(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                content = torch.load(file, "cpu", weights_only=True)
            except Exception as error:  # torch fails on a stranger's file in many ways.
                raise ValueError(
                    f"{path} is not a state dict: it is damaged, or holds pickled objects, which "
                    "nbviz does not run. Save weights with torch.save(net.state_dict(), path)."
                ) from error
        self._module.load_state_dict(self._weights_in(content, path))

    @contextmanager
    def kept(self) -> Iterator[None]:
        state = copy.deepcopy(self._module.state_dict())
        try:
            yield
        finally:
            self._module.load_state_dict(state)

    def _weights_in(self, content: object, path: Path) -> Mapping[str, Any]:
        """The file's state dict, or the one that fits among those that it holds."""
        if not isinstance(content, Mapping):
            raise ValueError(f"{path} holds a {type(content).__name__}, not a state dict.")
        own = self._module.state_dict()
        inner = {key: part for key, part in content.items() if isinstance(part, Mapping)}
        options = {key: _renamed(part, own) for key, part in {None: content, **inner}.items()}
        fitting = [key for key, state in options.items() if not misfit(state, own)]
        chosen = [key for key in fitting if key in (None, *_USUAL_KEYS)] or fitting
        if len(chosen) == 1:
            return options[chosen[0]]
        if chosen:
            raise ValueError(
                f"{path} holds several state dicts that fit this module: {chosen}. "
                "Load the one that you mean with load_state_dict."
            )
        nearest = max(options.values(), key=lambda state: len(own.keys() & state.keys()))
        raise ValueError(
            f"{path} does not fit this {type(self._module).__name__}: {misfit(nearest, own)}. "
            "Make the module as it was when the file was saved."
        )


def misfit(saved: Mapping[str, Any], own: Mapping[str, Any]) -> str | None:
    """The first difference in names or shapes. torch would load a part before it objects."""
    for name in (*own, *saved):
        if (name in own) != (name in saved):
            return f"{name} is only in the {'model' if name in own else 'file'}"
        if not torch.nn.parameter.is_lazy(own[name]):
            found, needed = (tuple(getattr(state[name], "shape", ())) for state in (saved, own))
            if found != needed:
                return f"the shape of {name} is {found} there and {needed} here"
    return None


def _renamed(saved: Mapping[Any, Any], own: Mapping[str, Any]) -> Mapping[str, Any]:
    if saved.keys() == own.keys():
        return saved
    names = {_WRAPPERS.sub("", name): name for name in own}
    return {names.get(_WRAPPERS.sub("", str(key)), str(key)): saved[key] for key in saved}
