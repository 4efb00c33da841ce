"""A run folder's histograms and images: a line of JSON for each, and a PNG file for an image."""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.media import QUANTILES, Histogram, Image, Media, Record
from nbviz.core.text import plural
from nbviz.storage import files
from nbviz.storage.thumbnails import thumbnail

FOLDER = "media"
_FILE_NAME = re.compile(r"nbviz-\d+(\.jsonl|-\d+\.png)")


def find(folder: Path) -> list[Path]:
    """The files that nbviz wrote."""
    return [path for path in files.entries(folder / FOLDER) if _FILE_NAME.fullmatch(path.name)]


class MediaWriter:
    """Each segment has an index of its own, so that none follows a line that a kill cut off."""

    def __init__(self, folder: Path, segment: int) -> None:
        self._index, self._images = _index_path(folder, segment), 0
        self._begun = False

    def is_deleted(self) -> bool:
        return self._begun and not self._index.parent.exists()

    def write(self, records: list[Record]) -> None:
        self._index.parent.mkdir(exist_ok=True)
        self._index.touch()
        lines, number = [], self._images
        for record in records:
            row = record._asdict()
            if isinstance(record, Image):
                files.replace(_image_path(self._index, number), row.pop("png"))
                row["image"], number = number, number + 1
            lines.append(json.dumps(row, default=np.ndarray.tolist) + "\n")
        files.append(self._index, "".join(lines).encode())
        self._images = number
        self._begun = True


class MediaReader:
    """Keeps its place in each index."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines = files.NewLines()

    def restore(self, last_steps: Floats, media: Media) -> None:
        """Add the new records that no rewind has dropped. Only images that are kept are read."""
        damaged = 0
        pictures = Media()
        for segment, last_step in enumerate(last_steps):
            index = _index_path(self._folder, segment)
            for line in self._lines.of(index):
                try:
                    if (record := _parse(line, index)).step <= last_step:
                        (pictures if isinstance(record, Image) else media).add(record)
                except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                    damaged += 1
        for sample in pictures.images.values():
            for image in sample.records:
                try:
                    png = (self._folder / FOLDER / image.png.decode()).read_bytes()
                    media.add(thumbnail(image._replace(png=png)))
                except Exception:  # Pillow fails on a damaged file in many ways.
                    damaged += 1
        if damaged:
            checks.warn(f"Left out {plural(damaged, 'damaged record')} of {self._folder / FOLDER}.")


def _parse(line: bytes, index: Path) -> Record:
    """An image holds its file's name, in place of the file."""
    row = json.loads(line)
    name, step, time = str(row["name"]), int(row["step"]), float(row["time"])
    if "image" in row:
        return Image(name, step, time, _image_path(index, int(row["image"])).name.encode())
    counts = np.array(row["counts"], dtype=np.float64).ravel()
    quantiles = np.array(row["quantiles"], dtype=np.float64).reshape(len(QUANTILES))
    sums = float(row["total"]), float(row["squares"])
    return Histogram(name, step, time, counts, quantiles, *sums, int(row["not_finite"]))


def _index_path(folder: Path, segment: int) -> Path:
    return folder / FOLDER / f"nbviz-{segment}.jsonl"


def _image_path(index: Path, number: int) -> Path:
    return index.with_name(f"{index.stem}-{number:06}.png")
