"""What a model's logger would send to TensorBoard, passed on to a run, each value once."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from stable_baselines3.common import logger as sb3
from stable_baselines3.common.base_class import BaseAlgorithm

from nbviz.core import checks
from nbviz.core.numbers import to_numpy
from nbviz.run.reporter import Reporter

_EXPLORATION = "rollout/exploration_rate"
_EVERY_UPDATE = ("train/learning_rate", "train/clip_range", "train/clip_range_vf")
"""A constant schedule gives the same object each time. Any other such value has only lingered."""
_UNSENT = object()


class RunOutput(sb3.KVWriter):
    """One of the logger's outputs, until the run ends.

    The logger holds an update's values until its next dump, which may be a rollout later or never.
    So those are sent at once, and left out of that dump.
    """

    def __init__(self, run: Reporter, model: BaseAlgorithm) -> None:
        self._run = weakref.ref(run)
        self._model = weakref.ref(model)
        self._logger = weakref.ref(model.logger)
        self._offset = run.train.step - model.num_timesteps
        self._warned: set[str] = set()
        held = model.logger.name_to_value
        self.sent: dict[str, object] = {
            name: value for name, value in held.items() if name.startswith("train/")
        }
        """What the logger holds and the run needs no more, until the next dump."""

    @classmethod
    def attach(cls, run: Reporter, model: BaseAlgorithm) -> RunOutput:
        """In place of that of an earlier ``learn``, if the logger is still the same."""
        logger = model.logger
        output = cls(run, model)
        for earlier in logger.output_formats:
            if isinstance(earlier, RunOutput):
                output.sent |= earlier.sent
                earlier.detach()
        logger.output_formats = [*logger.output_formats, output]
        run.at_end.append(output.detach)
        return output

    def detach(self) -> None:
        if (logger := self._logger()) is not None:
            logger.output_formats = [one for one in logger.output_formats if one is not self]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model reports to no run. A logger skips an output that is ``None``."""
        return type(None), ()

    def update_values(self, model: BaseAlgorithm) -> dict[str, float]:
        """Those of the update that has just ended. They count as sent."""
        held = self._unsent(
            model.logger.name_to_value, model.logger.name_to_excluded, _EVERY_UPDATE
        )
        values = {k: v for k, v in held.items() if k.startswith("train/") and isinstance(v, Real)}
        if hasattr(model, "exploration_rate"):
            values[_EXPLORATION] = model.exploration_rate
        self.sent |= values
        return {name: float(value) for name, value in values.items()}

    def flush(self, model: BaseAlgorithm) -> None:
        """Send what has been recorded since the last dump."""
        values = self._unsent(model.logger.name_to_value, model.logger.name_to_excluded)
        self.sent |= values
        self._send(values, model.num_timesteps)

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        values = self._unsent(key_values, key_excluded)
        self.sent = {}
        model = self._model()
        if model is not None:  # A dump with no step is of the present one.
            self._send(values, step or model.num_timesteps)

    def close(self) -> None:
        self.detach()

    def _unsent(
        self,
        values: Mapping[str, Any],
        excluded: Mapping[str, tuple[str, ...]],
        again: tuple[str, ...] = (),
    ) -> dict[str, Any]:
        return {
            name: value
            for name, value in values.items()
            if "tensorboard" not in (excluded.get(name) or ())
            and (name in again or value is not self.sent.get(name, _UNSENT))
            and not (name == _EXPLORATION and name in self.sent)
        }

    def _send(self, values: Mapping[str, Any], model_step: int) -> None:
        run = self._run()
        if run is None or run.history.status != "running":
            self.detach()
            return
        step = max(int(model_step) + self._offset, 0)
        numbers = {}
        for name, value in values.items():
            if isinstance(value, Real | np.bool_) or getattr(value, "shape", None) in ((), (1,)):
                with suppress(TypeError, ValueError):
                    numbers[name] = float(to_numpy(value).item())
            elif isinstance(value, sb3.HParam):
                run.config.add(value.hparam_dict)
            else:
                self._send_media(run, name, value, step)
        run.note(numbers, step)

    def _send_media(self, run: Reporter, name: str, value: Any, step: int) -> None:
        try:
            if isinstance(value, sb3.Figure | sb3.Image):
                picture = value.figure if isinstance(value, sb3.Figure) else _pixels(value)
                run.log_media(name, picture, step, image=True)
            elif hasattr(value, "shape"):
                run.log_media(name, value, step, image=False)
            elif isinstance(value, str | sb3.Video):
                raise TypeError("A run keeps numbers, histograms and images, but no text or video.")
        except (TypeError, ValueError) as error:
            if name not in self._warned:
                self._warned.add(name)
                checks.warn(f"The model's logger has {name!r}, which the run leaves out. {error}")


def _pixels(image: sb3.Image) -> Any:
    """With channels last, and a batch side by side."""
    pixels, axes = to_numpy(image.image), image.dataformats.upper()
    pixels = pixels.transpose([axes.index(axis) for axis in "NHWC" if axis in axes])
    return np.concatenate(list(pixels), axis=1) if "N" in axes else pixels
