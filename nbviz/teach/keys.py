"""Keyboard input, which ipywidgets lacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

import anywidget
import traitlets

_HINT = "Click the picture or a button, and then the keys work. Esc gives them back."
ARROWS = {"ArrowLeft": "←", "ArrowDown": "↓", "ArrowUp": "↑", "ArrowRight": "→"}
_BY_NAME = {"left": "ArrowLeft", "down": "ArrowDown", "up": "ArrowUp", "right": "ArrowRight"}
_BY_NAME |= {"west": "ArrowLeft", "south": "ArrowDown", "north": "ArrowUp", "east": "ArrowRight"}
_BY_NAME |= {"coast": "ArrowDown", "left engine": "ArrowLeft", "right engine": "ArrowRight"}
_BY_NAME |= {"main engine": "ArrowUp", "idle": "ArrowDown"}


class KeyListener(anywidget.AnyWidget):
    """A line of help that listens for keys in the box around it, of class ``nbviz-keyed``."""

    _esm = Path(__file__).with_name("keys.js").read_text(encoding="utf-8")
    hint = traitlets.Unicode(_HINT).tag(sync=True)
    bound = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def __init__(self, actions: Mapping[str, int], act: Callable[[int], None]) -> None:
        super().__init__(bound=list(actions))

        def on_message(_: object, content: dict[str, str], __: object) -> None:
            if content.get("key") in actions:
                act(actions[content["key"]])

        self.on_msg(on_message)


def bind(names: Mapping[int, str], given: Mapping[str, int] | None) -> dict[str, int]:
    """The action of each key: an arrow where an action's name is a direction, else a digit."""
    if given is None:
        keys: dict[str, int] = {}
        for place, (action, name) in enumerate(names.items()):
            arrow = _BY_NAME.get(name.lower())
            if (key := arrow if arrow and arrow not in keys else str(place)) == arrow or place < 10:
                keys[key] = action
        return keys
    if not isinstance(given, Mapping):
        raise TypeError(f'keys must be a dict such as {{"left": 0, "a": 1}}, not {given!r:.60}.')
    keys = {_BY_NAME.get(key, key): action for key, action in given.items()}
    for key, action in keys.items():
        if not isinstance(key, str) or not (len(key) == 1 or key in ARROWS):
            raise ValueError(
                f'{key!r} is not a key. Write one character, or "left", "right", "up" or "down".'
            )
        if action not in names:
            raise ValueError(
                f"The key {key!r} has the action {action!r}, and this env's are "
                f"{min(names)} to {max(names)}."
            )
    return {key: int(action) for key, action in keys.items()}
