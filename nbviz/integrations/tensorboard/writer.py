"""torch's ``SummaryWriter``, with a live dashboard and a run folder."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from nbviz.core import checks
from nbviz.core.config import without_secrets
from nbviz.core.events import Callback
from nbviz.core.numbers import to_scalar
from nbviz.core.redaction import LEFT_OUT
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.evaluation.evaluator import Evaluator
from nbviz.integrations.tensorboard.events import EventFile
from nbviz.integrations.tensorboard.folder_run import FolderRun
from nbviz.integrations.tensorboard.pictures import one_picture
from nbviz.integrations.tensorboard.problems import Problems
from nbviz.integrations.tensorboard.tags import quantity
from nbviz.readers.text_settings import safe_to_write, settings_in
from nbviz.run.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


def _for_tensorboard(name: str) -> Callable[..., None]:
    def method(self: SummaryWriter, *args: object, **kwargs: object) -> None:
        self._events.write_only_copy(name, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"SummaryWriter.{name}"
    method.__doc__ = "Goes to the event file alone."
    return method


class SummaryWriter:
    """Stands in for ``torch.utils.tensorboard.SummaryWriter``, and takes all of its calls.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, SummaryWriter(folder, show=False) as writer:
    ...     writer.add_scalar("charts/episodic_return", 21.0, 500)
    >>> writer.run.history.episodes.episode_return.tolist()
    [21.0]

    ``log_dir`` becomes a run folder, with event files in it where the ``tensorboard`` extra is
    installed. A run that is there already is continued. The keyword-only arguments are those of
    :class:`Run`.

    Args:
        log_dir: By default ``runs/``, the date and time, the host's name and ``comment``.
        comment: See ``log_dir``.
        purge_step: Hides what an earlier writer logged from this step on.
        max_queue: For the event file, as are ``flush_secs`` and ``filename_suffix``.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
        *,
        callbacks: Iterable[Callback] | None = None,
        evaluator: Evaluator | None = None,
        total_steps: int | None = None,
        name: str | None = None,
        config: object = None,
        show: bool = True,
        output: object = None,
    ) -> None:
        if not log_dir:
            log_dir = f"runs{os.sep}{datetime.now():%b%d_%H-%M-%S}_{socket.gethostname()}{comment}"
        self._folder = checks.as_path("log_dir", log_dir)
        self._log_dir = os.fspath(log_dir)
        purge_step = checks.optional_count("purge_step", purge_step, least=0)
        self._run_options = {
            "callbacks": as_callbacks(callbacks),
            "evaluator": evaluator,
            "total_steps": total_steps,
            "name": name,
            "config": config,
            "show": show,
            "output": output,
        }
        self._problems = Problems()
        self._own = self._latest = self._open_run(purge_step)
        self._events = EventFile(
            self._folder,
            purge_step,
            self._problems,
            max_queue=max_queue,
            flush_secs=flush_secs,
            filename_suffix=filename_suffix,
        )

    @property
    def run(self) -> Run:
        """The run that the calls go to."""
        return self._latest.run

    @property
    def log_dir(self) -> str:
        """The folder, as it was given."""
        return self._log_dir

    def get_logdir(self) -> str:
        """The same as ``log_dir``."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: SupportsFloat,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """A metric. Tags such as ``charts/episodic_return`` also give the run its episodes."""
        value = self._log_scalars({tag: scalar_value}, global_step)[tag]
        self._events.write(
            "add_scalar", tag, value, _whole(global_step), walltime, new_style, double_precision
        )

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, SupportsFloat],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A metric ``main_tag/key`` for each key."""
        named = {f"{main_tag}/{tag}": value for tag, value in tag_scalar_dict.items()}
        numbers = self._log_scalars(named, global_step).values()
        values = dict(zip(map(str, tag_scalar_dict), numbers, strict=True))
        self._events.write("add_scalars", main_tag, values, _whole(global_step), walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, object],
        metric_dict: Mapping[str, object],
        hparam_domain_discrete: Mapping[str, Sequence[object]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Adds to the run's config, and logs the metrics."""
        self._target().add_config(hparam_dict)
        with self._problems.guarded("Logging the metrics of add_hparams"):
            # A tag that has a curve is named here only to be listed, often with a placeholder.
            new = {
                tag: value
                for tag, value in metric_dict.items()
                if value is not None and not self._latest.has_logged(tag) and not quantity(tag)
            }
            self._log_scalars(new, global_step)
        safe = without_secrets(hparam_dict)
        domains = without_secrets(hparam_domain_discrete or {})
        domains = {
            name: one for name, one in domains.items() if LEFT_OUT not in (one, safe.get(name))
        }
        self._events.write("add_hparams", safe, metric_dict, domains, run_name, global_step)

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A Markdown table of hyperparameters is added to the run's config."""
        if settings := settings_in(str(tag), str(text_string)):
            self._target().add_config(settings)
        write = self._events.write if settings else self._events.write_only_copy
        write("add_text", tag, safe_to_write(str(tag), str(text_string)), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: ArrayLike,
        global_step: int | None = None,
        bins: str | ArrayLike = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """As ``run.log_histogram``. ``bins`` is for the event file."""
        with self._problems.guarded(f"Showing the histogram {tag!r}"):
            target = self._target()
            with target.lock:
                target.run.log_histogram(tag, values, step=_whole(global_step))
        self._events.write("add_histogram", tag, values, global_step, bins, walltime, max_bins)

    def add_image(
        self,
        tag: str,
        img_tensor: ArrayLike,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """As ``run.log_image``."""
        self._log_image(tag, img_tensor, global_step, dataformats)
        self._events.write("add_image", tag, img_tensor, global_step, walltime, dataformats)

    def add_images(
        self,
        tag: str,
        img_tensor: ArrayLike,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch, as one picture."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Figure | list[Figure],
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """A matplotlib figure, or a list of them."""
        figures = figure if isinstance(figure, list) else [figure]
        for number, one in enumerate(figures):
            name = f"{tag}/{number}" if len(figures) > 1 else tag
            self._log_image(name, one, global_step)
        self._events.write("add_figure", tag, figure, global_step, False, walltime)
        if close and (pyplot := sys.modules.get("matplotlib.pyplot")):
            for one in figures:
                with self._problems.guarded("Closing a figure"):
                    pyplot.close(one)

    add_audio = _for_tensorboard("add_audio")
    add_custom_scalars = _for_tensorboard("add_custom_scalars")
    add_custom_scalars_marginchart = _for_tensorboard("add_custom_scalars_marginchart")
    add_custom_scalars_multilinechart = _for_tensorboard("add_custom_scalars_multilinechart")
    add_embedding = _for_tensorboard("add_embedding")
    add_graph = _for_tensorboard("add_graph")
    add_histogram_raw = _for_tensorboard("add_histogram_raw")
    add_image_with_boxes = _for_tensorboard("add_image_with_boxes")
    add_mesh = _for_tensorboard("add_mesh")
    add_onnx_graph = _for_tensorboard("add_onnx_graph")
    add_pr_curve = _for_tensorboard("add_pr_curve")
    add_pr_curve_raw = _for_tensorboard("add_pr_curve_raw")
    add_tensor = _for_tensorboard("add_tensor")
    add_video = _for_tensorboard("add_video")

    def flush(self) -> None:
        """Bring the run folder and the event file up to date now."""
        if self._latest.is_open:
            self._latest.flush()
        self._events.flush()

    def close(self) -> None:
        """Finish the run. A later call continues it."""
        self._close(None)

    def __getattr__(self, name: str) -> Any:
        """Whatever else torch's writer has, such as ``file_writer``."""
        if name == "_events" or name.startswith("__"):
            raise AttributeError(name)
        return self._events.attribute(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._close(error)

    def _target(self) -> FolderRun:
        """A call after ``close`` opens the run again, unless a newer writer has it open."""
        if not self._latest.is_open:
            shared = FolderRun.open_in(self._folder)
            if shared is None:
                shared = self._own = self._open_run(None)
            self._latest = shared
        return self._latest

    def _open_run(self, purge_step: int | None) -> FolderRun:
        opened = FolderRun(self._folder, purge_step, self._run_options)
        # With no close(), the exit would cut off the thread that writes the event file.
        opened.call_at_end(lambda: self._events.flush())
        return opened

    def _log_scalars(self, values: Mapping[str, object], step: int | None) -> dict[str, float]:
        """Returns them as plain numbers."""
        numbers = {tag: to_scalar(f"The scalar {tag!r}", value) for tag, value in values.items()}
        if not all(isinstance(tag, str) and tag for tag in numbers):
            raise TypeError(
                f"A tag must be text, not {next(iter(numbers))!r}. The tag comes first."
            )
        step = _whole(step)
        if step is not None and step < 0:
            self._problems.warn("Points at negative steps go only to the event file.")
        else:
            self._target().add(numbers, step)
        return numbers

    def _log_image(self, tag: str, image: object, step: int | None, axes: str = "") -> None:
        with self._problems.guarded(f"Showing the image {tag!r}"):
            target = self._target()
            picture = one_picture(image, axes) if axes else image
            with target.lock:
                target.run.log_image(tag, picture, step=_whole(step))

    def _close(self, error: BaseException | None) -> None:
        try:
            self._events.close()
        finally:
            self._own.close(error)


def _whole(step: object) -> int | None:
    return step if step is None or type(step) is int else int(to_scalar("global_step", step))
