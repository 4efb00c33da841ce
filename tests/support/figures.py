"""Reading a dashboard's figure."""

import numpy as np
from matplotlib.text import Text

from nbviz import PlotType, plot


class Spy(plot.Plot):
    """A user's subplot that notes each draw."""

    def __init__(self, plot_type=PlotType.TRAIN_METRICS):
        self.plot_type, self.draws = plot_type, []

    def draw(self, axes, context):
        self.draws.append("play" if context.is_play else context.train.step)
        axes.set_title(f"drawn {len(self.draws)} times")


def words(figure):
    """All of the figure's text, with line breaks as spaces."""
    return " | ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def curves(axes):
    return [np.column_stack(line.get_data()).tolist() for line in axes.lines]


def bar_heights(collection):
    return [np.ptp(path.vertices[:, 1]) for path in collection.get_paths()]


def keys(axes):
    return [" ".join(label.get_text().split()) for label in axes.get_legend().get_texts()]


def axes_titled(figure, title):
    [axes] = [axes for axes in figure.axes if axes.get_title() == title]
    return axes
