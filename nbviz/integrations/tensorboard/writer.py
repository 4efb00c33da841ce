"""torch's ``SummaryWriter``, with a live dashboard and a run folder."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from nbviz.core.config import without_secrets
from nbviz.core.events import Callback
from nbviz.core.names import of_each_episode
from nbviz.core.redaction import LEFT_OUT
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.evaluation.evaluator import Evaluator
from nbviz.integrations.tensorboard.outputs import Outputs, whole
from nbviz.readers.text_settings import safe_to_write, settings_in
from nbviz.run.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


def _for_tensorboard(name: str) -> Callable[..., None]:
    def method(self: SummaryWriter, *args: object, **kwargs: object) -> None:
        self._nbviz.events.write_only_copy(name, *args, **kwargs)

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
    installed. A run that is there already is continued. A URL gets the event files alone. The
    keyword-only arguments are those of :class:`Run`.

    Attributes:
        log_dir: As it was given.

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
        self.log_dir = log_dir
        run_options = {
            "callbacks": as_callbacks(callbacks),
            "evaluator": evaluator,
            "total_steps": total_steps,
            "name": name,
            "config": config,
            "show": show,
            "output": output,
        }
        self._nbviz = Outputs(  # One attribute, so that a subclass may use any other name.
            log_dir,
            None if purge_step is None else max(whole(purge_step) or 0, 0),
            run_options,
            max_queue=max_queue,
            flush_secs=flush_secs,
            filename_suffix=filename_suffix,
        )

    @property
    def run(self) -> Run:
        """The run that the calls go to."""
        run: Run = vars(self).get("run", self._nbviz.latest.run)
        return run

    @run.setter
    def run(self, own: Any) -> None:
        """A subclass may keep another tracker's run under this name."""
        vars(self)["run"] = own

    def get_logdir(self) -> str | os.PathLike[str]:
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
        value = self._nbviz.log_scalars({tag: scalar_value}, global_step, walltime)[tag]
        self._nbviz.events.write(
            "add_scalar", tag, value, whole(global_step), walltime, new_style, double_precision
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
        numbers = self._nbviz.log_scalars(named, global_step, walltime).values()
        values = dict(zip(map(str, tag_scalar_dict), numbers, strict=True))
        self._nbviz.events.write("add_scalars", main_tag, values, whole(global_step), walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, object],
        metric_dict: Mapping[str, object],
        hparam_domain_discrete: Mapping[str, Sequence[object]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Adds to the run's config, and logs the metrics."""
        target = self._nbviz.target()
        target.add_config(hparam_dict)
        with self._nbviz.problems.guarded("Logging the metrics of add_hparams"):
            # A tag that has a curve is named here only to be listed, often with a placeholder.
            new = {
                tag: value
                for tag, value in metric_dict.items()
                if value is not None and not (target.has_logged(tag) or of_each_episode(tag))
            }
            self._nbviz.log_scalars(new, global_step, None)
        safe = without_secrets(hparam_dict)
        domains = without_secrets(hparam_domain_discrete or {})
        domains = {
            name: one for name, one in domains.items() if LEFT_OUT not in (one, safe.get(name))
        }
        self._nbviz.events.write("add_hparams", safe, metric_dict, domains, run_name, global_step)

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A Markdown table of hyperparameters is added to the run's config."""
        if settings := settings_in(str(tag), str(text_string)):
            self._nbviz.target().add_config(settings)
        write = self._nbviz.events.write if settings else self._nbviz.events.write_only_copy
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
        self._nbviz.log_histogram(tag, values, global_step)
        self._nbviz.events.write(
            "add_histogram", tag, values, global_step, bins, walltime, max_bins
        )

    def add_image(
        self,
        tag: str,
        img_tensor: ArrayLike,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """As ``run.log_image``."""
        self._nbviz.log_image(tag, img_tensor, global_step, dataformats)
        self._nbviz.events.write("add_image", tag, img_tensor, global_step, walltime, dataformats)

    def add_images(
        self,
        tag: str,
        img_tensor: ArrayLike,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch, as one picture."""
        self._nbviz.log_image(tag, img_tensor, global_step, dataformats)
        self._nbviz.events.write("add_images", tag, img_tensor, global_step, walltime, dataformats)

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
            self._nbviz.log_image(name, one, global_step)
        self._nbviz.events.write("add_figure", tag, figure, global_step, False, walltime)
        if close and (pyplot := sys.modules.get("matplotlib.pyplot")):
            for one in figures:
                with self._nbviz.problems.guarded("Closing a figure"):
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
        self._nbviz.flush()

    def close(self) -> None:
        """Finish the run. A later call continues it."""
        self._nbviz.close()

    def _get_file_writer(self) -> Any:
        """Subclasses call this through ``super()``, which does not ask ``__getattr__``."""
        return self._nbviz.events.attribute("_get_file_writer")()

    def __getattr__(self, name: str) -> Any:
        """Whatever else torch's writer has, such as ``file_writer``."""
        if name.startswith("__") or "_nbviz" not in vars(self):
            raise AttributeError(name)
        return self._nbviz.events.attribute(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._nbviz.error = error
        self.close()
