"""The state of one plot in one dashboard."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import PlotType
from nbviz.dashboard.plot import BuiltIn, Plot, panels_needed


class Subplot:
    """Kept apart from the ``Plot``, so that one list of callbacks can serve many runs."""

    def __init__(self, plot: Plot, *, optional: bool = False) -> None:
        self.name = name = type(plot).__name__
        if not isinstance(plot.plot_type, PlotType):
            raise TypeError(
                f"{name}.plot_type is {plot.plot_type!r}. Set it to flags of nbviz.PlotType, such "
                "as PlotType.TRAIN_EPISODE | PlotType.TRAIN_EVAL."
            )
        if not any("plot_type" in vars(owner) for owner in (plot, *_below_plot(plot))):
            checks.warn(f"{name} sets no plot_type, so it is never drawn. Set it to a PlotType.")
        self.plot = plot
        self.optional = optional
        self.keeps_artists = isinstance(plot, BuiltIn) and type(plot).draw is BuiltIn.draw
        self.stale = False
        self.failure: str | None = None

    @property
    def in_marks(self) -> bool:
        """Whether a scene can describe it. Else only matplotlib can draw it."""
        return self.keeps_artists or self.failure is not None

    def panels(self, context: AgentContext) -> int:
        """How many cells of the grid it takes now."""
        wanted = 1
        if self.keeps_artists and isinstance(self.plot, BuiltIn) and self.failure is None:
            with self.guarded():
                wanted = panels_needed(self.plot, context, optional=self.optional)
        return max(wanted, not self.optional)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        if self.failure is None:
            self.failure = f"{type(error).__name__}: {error}"
            self.stale = True
            checks.warn_failed(f"The subplot {self.name}", error)


def _below_plot(plot: Plot) -> list[type]:
    return [kind for kind in type(plot).__mro__ if kind is not Plot]
