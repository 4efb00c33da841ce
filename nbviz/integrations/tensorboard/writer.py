"""torch's ``SummaryWriter``, with a live dashboard and a run folder."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from types import TracebackType
from typing import Any, Self

from nbviz.core import checks
from nbviz.core.events import Callback
from nbviz.core.internal import Public, internal
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.evaluation.evaluator import Evaluator
from nbviz.integrations.tensorboard.tags import quantity
from nbviz.integrations.tensorboard.writer_state import WriterState, whole
from nbviz.readers.text_settings import settings_in
from nbviz.run.run import Run


def _for_tensorboard(name: str) -> Callable[..., None]:
    def method(self: SummaryWriter, *args: Any, **kwargs: Any) -> None:
        internal(self).only_write(name, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"SummaryWriter.{name}"
    method.__doc__ = "Goes to the event file alone."
    return method


class SummaryWriter(Public[WriterState]):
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
        config: Any = None,
        show: bool = True,
        output: Any = None,
    ) -> None:
        if not log_dir:
            log_dir = f"runs{os.sep}{datetime.now():%b%d_%H-%M-%S}_{socket.gethostname()}{comment}"
        checks.as_path("log_dir", log_dir)
        self._internal = WriterState(
            os.fspath(log_dir),
            checks.optional_count("purge_step", purge_step, least=0),
            {"max_queue": max_queue, "flush_secs": flush_secs, "filename_suffix": filename_suffix},
            {"callbacks": as_callbacks(callbacks), "evaluator": evaluator, "config": config}
            | {"total_steps": total_steps, "name": name, "show": show, "output": output},
        )

    @property
    def run(self) -> Run:
        """The run that the calls go to."""
        return self._internal.latest.run

    @property
    def log_dir(self) -> str:
        """The folder, as it was given."""
        return self._internal.log_dir

    def get_logdir(self) -> str:
        """The same as ``log_dir``."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """A metric. Tags such as ``charts/episodic_return`` also give the run its episodes."""
        state = self._internal
        value = state.scalars({tag: scalar_value}, global_step)[tag]
        state.write(
            "add_scalar", tag, value, whole(global_step), walltime, new_style, double_precision
        )

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A metric ``main_tag/key`` for each key."""
        named = {f"{main_tag}/{tag}": value for tag, value in tag_scalar_dict.items()}
        numbers = self._internal.scalars(named, global_step).values()
        values = dict(zip(map(str, tag_scalar_dict), numbers, strict=True))
        self._internal.write("add_scalars", main_tag, values, whole(global_step), walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Adds to the run's config, and logs the metrics."""
        state = self._internal
        internal(state.target().run).config.add(hparam_dict)
        with state.never_raising("Logging the metrics of add_hparams"):
            # A tag that has a curve is named here only to be listed, often with a placeholder.
            logged = internal(self.run.history).metrics
            new = {tag: value for tag, value in metric_dict.items() if tag not in logged}
            state.scalars(
                {k: v for k, v in new.items() if v is not None and not quantity(k)}, global_step
            )
        state.write(
            "add_hparams", hparam_dict, metric_dict, hparam_domain_discrete, run_name, global_step
        )

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A Markdown table of hyperparameters is added to the run's config."""
        state = self._internal
        if settings := settings_in(str(tag), str(text_string)):
            internal(state.target().run).config.add(settings)
        write = state.write if settings else state.only_write
        write("add_text", tag, text_string, global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """As ``run.log_histogram``. ``bins`` is for the event file."""
        self._internal.media("histogram", tag, values, global_step)
        self._internal.write("add_histogram", tag, values, global_step, bins, walltime, max_bins)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """As ``run.log_image``."""
        state = self._internal
        state.media("image", tag, img_tensor, global_step, dataformats)
        state.write("add_image", tag, img_tensor, global_step, walltime, dataformats)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch, as one picture."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """A matplotlib figure, or a list of them."""
        state, figures = self._internal, figure if isinstance(figure, list) else [figure]
        for number, one in enumerate(figures):
            name = f"{tag}/{number}" if len(figures) > 1 else tag
            state.media("image", name, one, global_step)
        state.write("add_figure", tag, figure, global_step, False, walltime)
        if close and (pyplot := sys.modules.get("matplotlib.pyplot")):
            for one in figures:
                with state.never_raising("Closing a figure"):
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
        self._internal.flush()

    def close(self) -> None:
        """Finish the run. A later call continues it."""
        self._internal.close(None)

    def __getattr__(self, name: str) -> Any:
        """Whatever else torch's writer has, such as ``file_writer``."""
        if name == "_internal" or name.startswith("__"):
            raise AttributeError(name)
        return self._internal.of_torchs_writer(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._internal.close(error)
