"""A slider or a menu for each hyperparameter."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import ipywidgets
from ipywidgets import Widget

_LOG_DIGITS = ".3"
_USUAL: dict[str, object] = {
    "learning_rate": (1e-5, 1.0),
    "gamma": (0.5, 1.0),
    "epsilon": (0.0, 1.0),
    "final_epsilon": (0.0, 1.0),
    "gae_lambda": (0.0, 1.0),
    "clip": (0.0, 1.0),
    "entropy_bonus": (0.0, 0.1),
    "epochs": (1, 20),
    "lookahead": (1, 20),
    "hidden": [8, 16, 32, 64, 128],
    "seed": (0, 9),
}


def make_controls(
    agent: Callable[..., object], wanted: Mapping[str, Any] | None
) -> dict[str, Widget]:
    """A widget for each name, set to the agent's own default where it has one."""
    parameters = inspect.signature(agent).parameters
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    if wanted is None:
        wanted = {
            name: _USUAL.get(name, [False, True])
            for name, default in defaults.items()
            if (isinstance(default, bool) and name[0] != "_")
            or (name in _USUAL and _is_number(default))
        }
    if not isinstance(wanted, Mapping):
        raise TypeError(f'controls must be a dict such as {{"gamma": (0.5, 1.0)}}, not {wanted!r}.')
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not takes_any and (unknown := [name for name in wanted if name not in parameters]):
        raise ValueError(f"This agent takes no {unknown[0]!r}. Choose from {', '.join(defaults)}.")
    if "seed" in parameters:  # Else two presses would differ by luck as well.
        wanted = {**wanted, "seed": wanted.get("seed", _USUAL["seed"])}
    return {name: _control(name, choices, defaults.get(name)) for name, choices in wanted.items()}


def _control(name: str, choices: Any, default: Any) -> Widget:
    if isinstance(choices, ipywidgets.ValueWidget):
        choices.description = choices.description or name
        return choices
    look = {"description": name, "style": {"description_width": "8em"}, "layout": {"width": "25em"}}
    if isinstance(choices, list | range | Mapping) and choices:
        named = choices.items() if isinstance(choices, Mapping) else [(c, c) for c in choices]
        values = [value for _, value in named]
        start = values.index(default) if default in values else 0
        options = [(str(label), value) for label, value in named]
        return ipywidgets.Dropdown(options=options, index=start, **look)
    is_pair = isinstance(choices, tuple) and len(choices) == 2 and all(map(_is_number, choices))
    if not is_pair or not choices[0] < choices[1]:
        raise ValueError(
            f"The control {name!r} is {choices!r:.60}. Write (low, high) for a slider or a list "
            "for a menu, or pass a widget of your own."
        )
    low, high = choices
    start = min(max(default, low), high) if _is_number(default) else low
    if all(isinstance(end, Integral) for end in choices) and not isinstance(default, float):
        return ipywidgets.IntSlider(start, low, high, **look)
    # A browser moves a value to the nearest step from the low end, so the start must lie on one.
    if low > 0 and high >= 100 * low:
        powers = {"min": math.log10(low), "max": math.log10(high)}
        step = _step_through(math.log10(start / low), 0.05)
        return ipywidgets.FloatLogSlider(
            start, step=step, readout_format=_LOG_DIGITS, **powers, **look
        )
    step = _step_through(start - low, 10.0 ** math.floor(math.log10((high - low) / 40)))
    return ipywidgets.FloatSlider(start, min=low, max=high, step=step, readout_format=".6", **look)


def _step_through(distance: float, step: float) -> float:
    """``step``, or the nearest one that divides ``distance``."""
    count = max(round(distance / step), 1)
    return step if math.isclose(distance, count * step) or not distance else distance / count


def read(control: Widget) -> object:
    """A slider's value as its readout shows it, so that a label says just what was used."""
    if getattr(control, "readout_format", None) == _LOG_DIGITS:
        return float(f"{control.value:{_LOG_DIGITS}g}")
    return control.value


def value_text(control: Widget) -> str:
    value = control.label if isinstance(control, ipywidgets.Dropdown) else read(control)
    return f"{value:g}" if isinstance(value, float) else str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
