"""A scene as JSON for the browser. ``assets/types.js`` describes it."""

from __future__ import annotations

import itertools
import json
import zlib
from binascii import b2a_base64
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from nbviz.charts import marks
from nbviz.charts.map_marks import Arrows, Heatmap
from nbviz.charts.marks import Mark, Places
from nbviz.charts.scene import Chart, Panel, Playable, Scene, marks_in
from nbviz.core.arrays import Floats, Pixels
from nbviz.core.episode import Clip
from nbviz.display import ansi, images

Json: TypeAlias = dict[str, object]

_SETTINGS = (
    *("title", "subtitle", "title_color", "note", "bare", "x_label", "x_limits", "y_limits"),
    *("y_scale", "x_ticks", "y_ticks", "whole_x", "weight", "legend", "held_x", "held_y"),
    *("y_label", "cropped", "fixed"),
)
_SMALL_IMAGE = 160 * 210
"""Up to this many pixels, a picture is sent without loss."""
_LARGE_SIDE = 900
_DRAWN_BYTES, _LOGGED_BYTES = 120_000, 250_000
"""The most that a picture takes, in a panel and under a slider. A larger PNG goes as a JPEG."""
_CLOSED = "closed panels"

_versions = itertools.count()
_encoded: WeakKeyDictionary[Panel, str] = WeakKeyDictionary()
_text_sizes: WeakKeyDictionary[Clip, int] = WeakKeyDictionary()


class Asset(NamedTuple):
    """Such as a slider's picture, a clip or the closed panels. It is encoded when it is sent."""

    name: str
    size: int
    """About how many characters it takes."""
    encode: Callable[[], str]
    version: Hashable = None
    """An asset of a known name is sent again when this differs."""
    paced: bool = False
    """Whether it is one of a flood, of which a live view gets only so much a second."""

    @property
    def key(self) -> Hashable:
        return self.name, self.version


def to_json(data: object) -> str:
    """Safe inside a script element."""
    text = json.dumps(data, separators=(",", ":"), default=lambda number: number.item())
    return text.replace("<", "\\u003c")


def saved_size(texts: Iterable[str]) -> int:
    """In a notebook's file, where they are JSON inside JSON."""
    return sum(len(text) + text.count('"') + text.count("\\") for text in texts)


def panel_json(panel: Panel) -> str:
    if (known := _encoded.get(panel)) is None:
        charts = [_chart(chart) for chart in panel.charts]
        known = _encoded[panel] = to_json({"version": next(_versions), "charts": charts})
    return known


def assets_of(scene: Scene, others: Iterable[Asset] = ()) -> Iterator[Asset]:
    """The most wanted first: each slider's newest picture, the newest clip, and the closed panels.

    The older pictures and clips, and the ``others``, follow by turns.
    """
    kinds = [_pictures(mark) for mark in marks_in(scene.panels) if isinstance(mark, marks.Images)]
    kinds += [_clips(scene), _closed_panels(scene.closed), iter(others)]
    for turn in itertools.zip_longest(*kinds):
        yield from filter(None, turn)


def _pictures(mark: marks.Images) -> Iterator[Asset]:
    for step, png in zip(reversed(mark.steps), reversed(mark.pictures), strict=True):
        size = min(len(png), _LOGGED_BYTES) * 4 // 3
        yield Asset(_name(step, png), size + 200, partial(_picture, png))


def _closed_panels(closed: Mapping[str, Panel]) -> Iterator[Asset]:
    if closed:
        texts = tuple(map(panel_json, closed.values()))
        names = to_json(list(closed))
        size = saved_size([names, *texts]) + len(texts) + 200
        yield Asset(
            _CLOSED, size, lambda: f'{{"names":{names},"panels":[{",".join(texts)}]}}', texts
        )


def _clips(scene: Scene) -> Iterator[Asset]:
    for number in _by_need(scene.clips):
        playable = scene.clips[number]
        size = _clip_size(playable.clip)
        encode = partial(_clip, number, playable)
        yield Asset(f"clip {number}", size + 300, encode, playable.time)


def _by_need(numbers: Iterable[int]) -> list[int]:
    """Each set's ends, and then by how round a clip's place is: any start of that order is even.

    Those of training episodes come last.
    """
    needs = {}
    for _, of_set in itertools.groupby(sorted(numbers), lambda one: one // marks.CLIPS_OF_A_SET):
        own = list(of_set)
        for place, number in enumerate(own):
            is_kept = number >= marks.FIRST_KEPT_CLIP
            needs[number] = (is_kept, place != len(own) - 1, place != 0, -(place & -place))
    return sorted(needs, key=needs.__getitem__)


def _clip_size(clip: Clip) -> int:
    if not clip.texts:
        return len(clip.video) * 4 // 3
    if (size := _text_sizes.get(clip)) is None:
        size = _text_sizes[clip] = saved_size([to_json(_text_frames(clip))])
    return size


def assets_json(assets: Sequence[Asset]) -> str:
    return "{" + ",".join(f'"{asset.name}":{asset.encode()}' for asset in assets) + "}"


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b2a_base64(data, newline=False).decode()}"


def _chart(chart: Chart) -> Json:
    settings = {name: getattr(chart, name) for name in _SETTINGS}
    return settings | {"marks": [_mark(mark) for mark in chart.marks.values()]}


def _mark(mark: Mark) -> Json:
    fields = {"kind": type(mark).__name__.lower(), **vars(mark)}
    if isinstance(mark, marks.Image):
        return fields | {"pixels": None, "source": _source(mark)}
    if isinstance(mark, marks.Images):
        return fields | {"pictures": None, "assets": list(map(_name, mark.steps, mark.pictures))}
    if isinstance(mark, Heatmap):
        fields |= {"scale": mark.scale._asdict(), "shape": mark.values.shape[1:]}
        fields["covers"] = [cover._asdict() for cover in mark.covers]
        return fields | {"values": _changes(mark.values), "kinds": _changes(mark.kinds)}
    if isinstance(mark, Arrows):
        return fields | {"chosen": _changes(mark.chosen)}
    if isinstance(mark, marks.Bars):
        fields |= {"x": fields.pop("left"), "low": fields.pop("bottom"), "high": fields.pop("top")}
    if isinstance(mark, marks.Series):
        fields |= {"summary": _summary(mark), "summary_places": None}
        fields["rows"] = _exact(mark.rows + mark.first_clip) if mark.plays else None
    if isinstance(mark, marks.Points) and mark.rows is not None:
        fields |= {"rows": _exact(mark.rows), "plays": True}
    if isinstance(mark, marks.Line) and mark.runs is not None:
        fields["runs"] = _exact(mark.runs)
    if "x" in fields:
        fields |= {"x": _exact(fields["x"]), "places": _places(fields.get("places", {}))}
    return fields | {name: _values(fields[name]) for name in ("y", "low", "high") if name in fields}


def _summary(series: marks.Series) -> Json | None:
    if (summary := series.summary) is None:
        return None
    gaps = np.zeros(len(summary.x))
    if len(summary.gaps):
        gaps[np.searchsorted(summary.x, summary.gaps).clip(max=len(gaps) - 1)] = 1
    names = ("low", "high", "mean", *(["smooth"] if series.window > 1 else []))
    return {name: _values(getattr(summary, name)) for name in names} | {
        "x": _values(summary.x),
        "count": _exact(summary.counts),
        "gaps": _exact(gaps if len(summary.gaps) else gaps[:0]),
        "places": _places(series.summary_places),
    }


def _changes(positions: NDArray[Any]) -> Json:
    """A bit for each entry that differs from the position before, or from 0, and its new value."""
    rows = positions.reshape(len(positions), -1)
    changed = rows != np.vstack([np.zeros_like(rows[:1]), rows[:-1]])
    new, values = rows[changed], None  # A truth value that changes can only flip.
    if rows.dtype != bool:
        sizes = np.abs(new[np.isfinite(new) & (new != 0)], dtype=np.float64)
        single = bool(((sizes > 1e-37) & (sizes < 1e37)).all())
        values = _bytes(new) if np.isin(new, np.arange(256)).all() else _packed(new, single=single)
    bits = _bytes(np.packbits(changed))
    return {"count": len(rows), "size": rows.shape[1], "changed": bits, "values": values}


def _places(places: Places) -> dict[str, str]:
    return {label: _exact(x) for label, x in places.items()}


def _exact(column: NDArray[np.generic]) -> str:
    """Whole numbers stay exact. Others keep seven digits at the least."""
    return _packed(column, single=bool(np.abs(column).max(initial=0) <= 2**24))


def _values(column: Floats) -> str:
    """In single precision where that loses nothing that a chart or its cursor would show."""
    low, high = np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf)
    size = max(-low, high)
    return _packed(column, single=bool(1e-20 < size <= 2**24 and high - low > size / 100))


def _bytes(column: NDArray[np.generic]) -> str:
    return "b" + b2a_base64(column.astype(np.uint8).tobytes(), newline=False).decode()


def _packed(column: NDArray[np.generic], *, single: bool) -> str:
    data = column.astype("<f4" if single else "<f8").tobytes()
    return ("f" if single else "d") + b2a_base64(data, newline=False).decode()


def _source(image: marks.Image) -> str | None:
    if (pixels := image.pixels) is None:
        return None
    if image.density > 1 or pixels.shape[0] * pixels.shape[1] <= _SMALL_IMAGE:
        return _png_source(images.png(pixels), _DRAWN_BYTES)
    return _jpeg_source(pixels, _DRAWN_BYTES)


def _png_source(png: bytes, limit: int) -> str:
    if len(png) > limit:
        return _jpeg_source(images.read(png), limit)
    return data_url("image/png", png)


def _jpeg_source(pixels: Pixels, limit: int) -> str:
    picture = images.as_image(pixels)
    if (factor := max(picture.size) // _LARGE_SIDE) > 1:
        picture = picture.reduce(factor)
    return data_url("image/jpeg", images.jpeg_within(picture, limit))


def _name(step: float, png: bytes) -> str:
    return f"picture {step:.0f} {len(png)} {zlib.crc32(png[:64] + png[-64:]):x}"


def _picture(png: bytes) -> str:
    return to_json({"source": _png_source(png, _LOGGED_BYTES)})


def _clip(row: int, playable: Playable) -> str:
    clip = playable.clip
    about: Json = {"row": row, "time": playable.time, "caption": playable.caption, "fps": clip.fps}
    if not clip.texts:
        return to_json(about | {"source": data_url("video/mp4", clip.video)})
    return to_json(about | _text_frames(clip))


def _text_frames(clip: Clip) -> Json:
    numbers = {text: number for number, text in enumerate(dict.fromkeys(clip.texts))}
    texts = [list(ansi.spans(text)) for text in numbers]
    return {"texts": texts, "order": [numbers[text] for text in clip.texts]}
