"""From what a user passes to ``log_histogram`` and ``log_image`` to records."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Pixels
from nbviz.core.media import QUANTILES, Histogram, Image
from nbviz.core.numbers import is_container, to_numpy
from nbviz.display import images

if TYPE_CHECKING:
    import PIL.Image

_BINS = 30
_CHANNELS = (1, 3, 4)
_SMALLEST_PICTURE = 8


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f'The name comes first, as text such as "weights", not {name!r:.60}.')


def histogram(name: str, step: int, time: float, values: object) -> Histogram:
    parts = [_numbers(f"The histogram {name!r}", part).ravel() for part in _parts(values)]
    numbers = np.concatenate([np.empty(0), *parts], dtype=np.float64)
    finite = numbers[np.isfinite(numbers)]
    missing = len(numbers) - len(finite)
    if not len(finite):
        unknown = np.full(len(QUANTILES), np.nan)
        return Histogram(name, step, time, np.empty(0), unknown, 0.0, 0.0, missing)
    with np.errstate(over="ignore", invalid="ignore"):
        quantiles = np.quantile(finite / 2, QUANTILES) * 2  # Halves, whose differences are finite.
        low, high = quantiles[[0, -1]] / 2
        counts = np.array([len(finite)])
        if high > low:
            bins = np.minimum((finite / 2 - low) / (high - low) * _BINS, _BINS - 1)
            counts = np.bincount(bins.astype(np.intp), minlength=_BINS)
        sums = float(finite.sum()), float(np.square(finite).sum())
    return Histogram(name, step, time, counts.astype(np.float64), quantiles, *sums, missing)


def image(name: str, step: int, time: float, picture: object) -> Image:
    if hasattr(picture, "savefig"):
        return Image(name, step, time, _figure_png(picture))
    png = images.encode(as_picture(name, picture), "PNG", compress_level=1)
    return Image(name, step, time, png)


def as_picture(name: str, picture: object) -> PIL.Image.Image:
    import PIL.Image

    if not isinstance(picture, PIL.Image.Image):
        return PIL.Image.fromarray(_pixels(name, _numbers(f"The image {name!r}", picture)))
    return picture if picture.mode in ("L", "RGB", "RGBA") else picture.convert("RGBA")


def image_hint(name: str, value: Any) -> str | None:
    """For a value of ``run.log`` that is shaped like a picture."""
    shape = tuple(getattr(value, "shape", ()))
    if len(shape) == 3 and (shape[2] in _CHANNELS or shape[0] in _CHANNELS):
        sides = shape[:2] if shape[2] in _CHANNELS else shape[1:]
    elif len(shape) == 2 and str(value.dtype if hasattr(value, "dtype") else "").endswith("uint8"):
        sides = shape
    else:
        return None
    # A rollout's (steps, envs, 1) of values or (steps, envs, 3) of actions is no picture.
    is_bytes = str(getattr(value, "dtype", "")).endswith("uint8")
    if min(sides) < _SMALLEST_PICTURE or not (is_bytes or max(sides) <= 2 * min(sides)):
        return None
    return (
        f"The metric {name!r} has the shape of an image, {shape}, and is logged as its mean. To "
        f"see the image, call run.log_image({name!r}, image). To log the mean, pass image.mean()."
    )


def _parts(values: Any) -> Iterator[object]:
    """A list of tensors, or ``module.parameters()``, may hold parts of many shapes."""
    if isinstance(values, Iterator) or is_container(values):
        items = list(values)
        yield from items if any(hasattr(item, "shape") for item in items[:1]) else [items]
    else:
        yield values


def _numbers(what: str, value: object) -> NDArray[Any]:
    try:
        array = value.compressed() if isinstance(value, np.ma.MaskedArray) else to_numpy(value)
    except (ValueError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{what} needs a list, array or tensor of numbers, but got "
            f"{type(value).__name__} {value!r:.60}."
        )
    return array


def _pixels(name: str, array: NDArray[Any]) -> Pixels:
    shape = array.shape
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] not in _CHANNELS and len(array) in _CHANNELS:
        # Four planes are far more often a stack of frames than colours with transparency.
        array = np.hstack(list(array)) if len(array) == 4 else array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)):
        raise ValueError(
            f"The image {name!r} has the shape {shape}. Pass one picture: (height, width), or that "
            "with 1, 3 or 4 channels before or after it."
        )
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    values = array.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    if low >= 0 and high <= 1:
        low, high = 0.0, 1.0
    elif array.ndim == 3 and low >= 0 and high <= 255:
        low, high = 0.0, 1.0 if high < 1.5 else 255.0
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num((values - low) / (high - low or 1.0)).clip(0, 1)
    return np.ascontiguousarray((scaled * 255).round(), dtype=np.uint8)


def _figure_png(figure: Any) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()
