"""The base of every subplot."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from nbviz.core.context import AgentContext
from nbviz.core.events import Callback, PlotType

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nbviz.dashboard.panel import ChartPanel


class Plot(Callback):
    """A subplot of the shared figure. Set ``plot_type`` and define ``draw``.

    >>> class Spread(Plot):
    ...     plot_type = PlotType.TRAIN_EVAL
    ...
    ...     def draw(self, axes, context):
    ...         axes.hist(context.evaluation.returns)
    ...         axes.set_title("Returns of the last evaluation")

    ``draw`` runs after an event in ``plot_type``, when the time budget allows, so several events
    may share one call. To keep something that passes, capture it in a ``Callback`` hook. If
    ``draw`` or a hook raises, the panel shows the error and the run goes on.
    """

    plot_type: PlotType = PlotType.NONE

    def draw(self, axes: Axes, context: AgentContext) -> None:
        """Draw on ``axes``, which are cleared: twin axes and colour bars are gone too."""
        raise NotImplementedError(f"{type(self).__name__} must define draw(self, axes, context).")


class BuiltIn(Plot):
    """A subplot that describes its marks, for the browser or matplotlib to draw.

    It declares what to show on a :class:`ChartPanel`, and holds no data of its own. A user's
    subclass that overrides ``draw`` can still call this one first, and add to its axes.
    """

    def __init__(self, title: str, plot_type: PlotType | None) -> None:
        self._title = str(title)
        if plot_type is not None:
            self.plot_type = plot_type

    def draw(self, axes: Axes, context: AgentContext) -> None:
        from nbviz.charts.drawing.panel_axes import PanelAxes
        from nbviz.charts.scene import Detail
        from nbviz.dashboard.panel import ChartPanel

        target = PanelAxes.on(axes)
        panel = ChartPanel(0, target.cell).describe(lambda on: paint(self, on, context), Detail())
        target.draw(panel, tight=True)

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        raise NotImplementedError

    def _panels(self, context: AgentContext) -> int:
        """How many panels the data needs now. The default dashboard leaves out a plot at 0."""
        return 1

    def _version(self, context: AgentContext) -> Hashable:
        """A value that changes with its data, to spare a description. ``None`` spares none."""
        return None

    def _adds_nothing(self, context: AgentContext) -> bool:
        """Whether the default dashboard should leave it out, though it has data."""
        return False

    def _offers(self, context: AgentContext) -> Iterable[str]:
        """The metrics that the reader can open by name, whether or not it has room for them."""
        return ()

    def _paint_offered(self, panel: ChartPanel, context: AgentContext, name: str) -> None:
        raise NotImplementedError


def paint(plot: BuiltIn, panel: ChartPanel, context: AgentContext) -> str:
    """Returns the title for a panel that sets none."""
    plot._paint(panel, context)  # noqa: SLF001
    return plot._title  # noqa: SLF001


def metrics_offered(plot: BuiltIn, context: AgentContext) -> Iterable[str]:
    return plot._offers(context)  # noqa: SLF001


def paint_offered(plot: BuiltIn, name: str, panel: ChartPanel, context: AgentContext) -> str:
    """Returns the panel's title."""
    plot._paint_offered(panel, context, name)  # noqa: SLF001
    return name


def version_of(plot: BuiltIn, context: AgentContext) -> Hashable:
    return plot._version(context)  # noqa: SLF001


def panels_needed(plot: BuiltIn, context: AgentContext, *, optional: bool) -> int:
    return 0 if optional and plot._adds_nothing(context) else plot._panels(context)  # noqa: SLF001
