"""The env's own picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nbviz.core.context import AgentContext
from nbviz.core.episode import filmed_clip
from nbviz.core.events import Need, PlotType
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import ansi, clips
from nbviz.envs.frames import renders

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel


class Frame(BuiltIn):
    """The env's picture or text at each step of a play; in training, its evaluations.

    A notebook loops an episode of the latest evaluation, or of the one that is clicked. A figure
    shows how the last one ended.

    Args:
        title: Of the panel. By default the env's id.
        plot_type: The events that redraw it, in place of its own.
    """

    plot_type = PlotType.PLAY_STEP | PlotType.TRAIN_EVAL
    _needs = Need.FRAME

    def __init__(self, *, title: str | None = None, plot_type: PlotType | None = None) -> None:
        super().__init__(title or "", plot_type)

    def on_play_end(self, context: AgentContext) -> None:
        if context.evaluation and (error := context.evaluation.render_error):
            raise error  # The panel shows it.

    def _panels(self, context: AgentContext) -> int:
        if context.is_play:
            return int((info := context.env_info) is not None and renders(info.render_mode))
        return int(_frame(context) is not None)

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        chart, frame, info = panel.chart(), _frame(context), context.env_info
        name = info.id if info else None
        if context.is_play:
            chart.title = self._title or name or "Frame"
        else:
            chart.title = self._title or (f"{name}, evaluation" if name else "Evaluation")
        chart.bare = True
        if frame is None:
            chart.note = _why_empty(context)
        else:
            pixels = ansi.to_pixels(frame) if isinstance(frame, str) else frame
            chart.image("frame", pixels, plays=not context.is_play)


def _frame(context: AgentContext) -> Any:
    if context.is_play and context.play:
        return context.play.frame
    if (evaluation := context.evaluation) is None:
        return None
    frame = evaluation.frame
    if frame is None and (clip := filmed_clip(evaluation)):
        return clips.first_frame(clip)  # A loaded run.
    return frame


def _why_empty(context: AgentContext) -> str:
    if context.env is None and not context.evaluates:
        return "In training this shows how the last evaluation ended. Pass evaluator= to the Run."
    if (info := context.env_info) and not renders(info.render_mode):
        return 'This env renders nothing. Make it with render_mode="rgb_array", or pass its id.'
    return "No frame yet."
