"""Taking a loop's histograms and images to the history and the writers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.history import HistoryData
from nbviz.core.media import HISTOGRAM_NAMES, IMAGE_NAMES, Record
from nbviz.run import columns, media_arguments
from nbviz.storage.thumbnails import thumbnail


class MediaLog:
    def __init__(self, context: AgentContext, train: TrainState, history: HistoryData) -> None:
        self._context = context
        self._train = train
        self._history = history
        self._calls: Counter[tuple[bool, str]] = Counter()
        self._hinted: set[str] = set()
        self._full: set[str] = set()

    def add(self, name: str, value: object, step: object, *, image: bool, has_steps: bool) -> None:
        media_arguments.check_name(name)
        if step is not None:
            step = columns.one_step(step)
        elif has_steps:
            step = self._train.step
        else:  # As the step is then the count of log calls, which may come before or after this.
            calls = self._train.start[0] + self._calls[image, name] + 1
            step = max(self._train.step, calls)
        make = media_arguments.image if image else media_arguments.histogram
        record: Record = make(name, step, self._train.time, value)
        if not has_steps:
            self._calls[image, name] += 1
        if self._history.media.has_room(record):
            self._history.media.add(thumbnail(record))
        else:
            self._warn_of_names(name, "images" if image else "histograms")
        for queue in self._context.storage.media_queues:
            queue.add(record)

    def hint_at_images(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            if type(value) is float or name in self._hinted:
                continue
            if hint := media_arguments.image_hint(name, value):
                self._hinted.add(name)
                checks.warn(hint)

    def _warn_of_names(self, name: str, kind: str) -> None:
        if kind not in self._full:
            self._full.add(kind)
            most = IMAGE_NAMES if kind == "images" else HISTOGRAM_NAMES
            checks.warn(
                f"The dashboard keeps the {kind} of {most} names. {name!r} and later names go only "
                "to the run's folder and TensorBoard, if it has them. To follow one thing over "
                "time, log it under one name, without the step in it."
            )
