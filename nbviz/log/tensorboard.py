"""A run as TensorBoard event files."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, TypeAlias

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Need
from nbviz.core.media import MediaQueue, Record
from nbviz.log import actions, event_records
from nbviz.log.quantities import EVALUATION, SeriesReader, Windows
from nbviz.storage import clearing, files
from nbviz.storage.background import BackgroundWriter
from nbviz.storage.file_callback import FileCallback

Axis: TypeAlias = Literal["steps", "episodes", "time"]
_ENDINGS = {"steps": "", "episodes": "_by_episode", "time": "_by_second"}
_MOST_ACTIONS = 32
_CLAIM = "/events"
"""No checkpoint can have this name."""


class _Options(NamedTuple):
    every_steps: int | None
    axes: list[Axis]
    tags: dict[str, str]
    window: int


class TensorBoard(FileCallback):
    """Writes the run to event files, four times a second. It needs the ``tensorboard`` extra.

    Tags are grouped under ``environment``, ``evaluation``, ``loss``, ``learning_rate`` and
    ``policy``. A resumed or rewound run reads as one curve.

    Args:
        directory: By default ``tensorboard`` in the run's folder.
        every_steps: Write the mean over each window of this many steps, in place of each point.
            Evaluations are always written one by one.
        x: ``"steps"``, ``"episodes"``, ``"time"``, or several of them. Tags against the last two
            end in ``_by_episode`` and ``_by_second``.
        tags: New names for whole tags, metrics or groups, such as ``{"loss": "Losses"}``.
        window: How many episodes the mean return and the speed are taken over.
    """

    _needs = Need.ACTIONS

    def __init__(
        self,
        directory: str | PathLike[str] | None = None,
        *,
        every_steps: int | None = None,
        x: Axis | Iterable[Axis] = "steps",
        tags: Mapping[str, str] | None = None,
        window: int = 50,
    ) -> None:
        event_records.protobufs()
        self._directory = None if directory is None else checks.as_path("directory", directory)
        every_steps = checks.optional_count("every_steps", every_steps)
        axes: list[Any] = [*x] if isinstance(x, Iterable) and not isinstance(x, str) else [x]
        for axis in axes or [x]:
            checks.choice("x", axis, _ENDINGS)
        names = [*tags, *tags.values()] if isinstance(tags, Mapping) else [tags]
        if tags is not None and not (
            isinstance(tags, Mapping) and all(isinstance(name, str) and name for name in names)
        ):
            raise TypeError(f'tags must map names to names, as {{"loss": "Losses"}}, not {tags!r}.')
        self._options = _Options(
            every_steps, axes, dict(tags or {}), checks.count("window", window)
        )
        self._file: _EventFile | None = None

    def on_train_begin(self, context: AgentContext) -> None:
        if context.train is not None:
            folder = self._folder_for(context, self._directory, clearing.EVENTS_FOLDER)
            self._file = _EventFile(self._options, folder, context, context.train)
            self._file.background.start()
            context.storage.media_queues.append(self._file.media)

    def on_train_episode_end(self, context: AgentContext) -> None:
        if self._file is None:
            return
        self._file.background.warn()
        if (taken := actions.of_last_episode(context)) is not None:
            self._file.add_actions(taken)

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        if self._file is not None:
            self._file.background.warn()

    def on_play_end(self, context: AgentContext) -> None:
        if self._file is not None and context.is_eval:
            self._file.background.flush()

    def on_train_end(self, context: AgentContext) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _claim(self, context: AgentContext) -> None:
        folder = self._folder_for(context, self._directory, clearing.EVENTS_FOLDER)
        labels = context.storage.labels
        if (folder.resolve(), _CLAIM) in labels:
            raise ValueError(f"Two TensorBoard callbacks write to {folder}. Give each a directory.")
        labels.add((folder.resolve(), _CLAIM))


class _EventFile:
    """One event file. A resumed run's holds its whole history, and replaces its earlier files.

    TensorBoard's readers disagree about repeated steps, and no marker in a file can rewind a curve
    against episodes or seconds.
    """

    def __init__(
        self, options: _Options, folder: Path, context: AgentContext, train: TrainState
    ) -> None:
        history = context.history_data
        self._options, self._history, self._train = options, history, train
        self.series = SeriesReader(history, options.window)
        self.background = BackgroundWriter(self._write, folder)
        self.media = MediaQueue(self.background.flush)
        self._origin = time.time() - train.time
        self._names: dict[tuple[str, str | None], str] = {}
        self._windows: dict[str, Windows] = {}
        self._storage = storage = context.storage
        present = clearing.event_files(folder)
        run_id = storage.run_id or secrets.token_hex(8)
        self._replaced = [p for p in present if storage.overwrite or p.suffix == f".{run_id}"]
        self._empty = event_records.header(self._origin, restart=False)
        if any(p not in self._replaced and p.stat().st_size > len(self._empty) for p in present):
            checks.warn(
                f"{folder} holds another run's event files, and TensorBoard will draw both as one "
                "curve. Give each run a folder of its own, or pass overwrite=True to the run."
            )
        # Readers take a folder's files in the order of their names.
        stamp = max([int(time.time()), *(int(path.name.split(".")[3]) + 1 for path in present)])
        self._path = folder / f"events.out.tfevents.{stamp}.nbviz.{run_id}"
        self._temporary = files.partial(folder / "events")  # Not named like an event file.
        self._unwritten = event_records.header(self._origin, restart=bool(self._replaced))
        points = self._points(last=False)
        if storage.resumed and self._replaced:
            points |= self._carry_over(self._replaced[-1])
        self._unwritten += event_records.encode(points, self._origin)
        self._handle: BinaryIO | None = None
        """Kept open, since that leaves the file's content in reach after it has been deleted."""

    def close(self) -> None:
        try:
            if self._storage.flush is not None and not self._path.exists():
                self._storage.flush()  # That brings a deleted run folder back.
            self.background.close()
        finally:
            if self._handle is not None:
                self._handle.close()

    def add_actions(self, taken: actions.ActionSums) -> None:
        means = taken.means[:_MOST_ACTIONS].tolist()
        last = self._history.episodes.last
        if taken.names is not None:
            tags = [f"policy/action_share/{name}" for name in taken.names]
        else:
            tags = ["policy/mean_action" + f"/{i}" * (len(means) > 1) for i in range(len(means))]
        for tag, mean in zip(tags, means, strict=False):
            self.series.extra[tag].append((last("step"), last("time"), mean))

    def _write(self, last: bool) -> None:
        self._unwritten += event_records.encode(self._points(last=last), self._origin)
        if self._handle is None or not self._path.exists():
            self._create()
        elif self._unwritten:
            files.append(self._path, self._unwritten)
        self._unwritten = b""
        self.media.drain(self._write_media)
        if self._replaced:
            # A running reader stalls if the file that it follows is gone, so that one is emptied.
            *older, followed = self._replaced
            files.replace(followed, self._empty, draft=self._temporary)
            for path in older:
                path.unlink(missing_ok=True)
            self._replaced = []

    def _create(self) -> None:
        """With all that was written before, if the file has been deleted."""
        storage, earlier = self._storage, b""
        if storage.lost is not None and storage.lost(self._path):
            raise RuntimeError("the run's folder was deleted or moved")
        if self._handle is not None:
            self._handle.seek(0)
            earlier = self._handle.read()
        if storage.run_id is not None:  # A folder that is written again has a new one.
            self._path = self._path.with_suffix(f".{storage.run_id}")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(self._path, earlier + self._unwritten, draft=self._temporary)
        deleted, self._handle = self._handle, self._path.open("rb")
        if deleted is not None:
            deleted.close()

    def _write_media(self, records: list[Record]) -> None:
        tags = self._options.tags
        named = [record._replace(name=tags.get(record.name, record.name)) for record in records]
        files.append(self._path, event_records.encode_media(named, self._origin))

    def _carry_over(self, path: Path) -> dict[str, Floats]:
        """Keep what the history does not hold whole, as far as the run was kept.

        Histograms and images are copied, and the actions' series are returned.
        """
        step, seconds = self._train.start
        try:
            old = event_records.decode(data := path.read_bytes())
            self._unwritten += event_records.media_until(data, step)
        except Exception as error:  # protobuf fails on a damaged record in many ways.
            checks.warn(f"{path} is damaged ({error}), so earlier mean actions are left out.")
            return {}
        rebuilt = {tag + ending for tag in self._names.values() for ending in _ENDINGS.values()}
        kept = {}
        for tag in sorted(old.keys() - rebuilt):
            x, times, _ = old[tag]
            by_step = not tag.endswith((_ENDINGS["episodes"], _ENDINGS["time"]))
            kept[tag] = old[tag][:, (times <= seconds + 1e-6) & ((x <= step) | (not by_step))]
        return {tag: rows for tag, rows in kept.items() if rows.size}

    def _points(self, *, last: bool) -> dict[str, Floats]:
        series, every = {}, self._options.every_steps
        for default, metric, rows in self.series.new_rows():
            tag = self._name(default, metric)
            if every and (metric or not default.startswith(EVALUATION)):
                rows = self._windows.setdefault(tag, Windows(every)).add(rows)
            series[tag] = rows
        for tag, windows in self._windows.items() if last else ():
            closed = series.get(tag, np.empty((3, 0)))
            series[tag] = np.hstack([closed, windows.finish(self._train.step)])
        return {
            tag + _ENDINGS[axis]: np.vstack([self._places(axis, rows), rows[1:]])
            for tag, rows in series.items()
            for axis in self._options.axes
            if rows.size
        }

    def _places(self, axis: str, rows: Floats) -> Floats:
        if axis == "episodes":  # By time, since several episodes may end at one step.
            ended = np.searchsorted(self._history.episodes["time"], rows[1], side="right")
            return np.asarray(ended, dtype=np.float64)
        places: Floats = rows[0 if axis == "steps" else 1]
        return places

    def _name(self, default: str, metric: str | None) -> str:
        """The tag as the user wants it. Two series never share one."""
        if (default, metric) not in self._names:
            tags = self._options.tags
            (group, _, rest) = default.partition("/")
            own = None if metric == group else tags.get(metric or "")  # "loss" is a group first.
            tag = wanted = tags.get(default) or own or f"{tags.get(group, group)}/{rest}"
            count = 1
            while tag in self._names.values():
                count += 1
                tag = f"{wanted}_{count}"
            self._names[default, metric] = tag
        return self._names[default, metric]
