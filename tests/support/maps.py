"""A map of cells, read back from its figure's artists. A cell is its ``(row, column)``."""

import numpy as np


class Map:
    def __init__(self, figure):
        self.figure = figure

    def part(self, gid, panel=0):
        children = self.figure.axes[panel].get_children()
        return next((child for child in children if child.get_gid() == gid), None)

    def colors(self, panel=0):
        cells = self.part("cells", panel)
        columns, rows = cells.get_paths()[-1].vertices.max(axis=0).round().astype(int)
        return cells.get_facecolor()[:, :3].reshape(rows, columns, 3)

    def marks(self, sign, panel=0):
        return {cell for cell, words in self._texts("sign", panel) if words == sign}

    def numbers(self, panel=0):
        """For each cell, its number; or those of its triangles, by their (down, right)."""
        found = {}
        for text in self.figure.axes[panel].texts:
            if text.get_gid() == "number":
                place = np.array(text.get_position())[::-1]
                cell = tuple(place.astype(int).tolist())
                if any(side := tuple(np.sign(place % 1 - 0.5).astype(int).tolist())):
                    found.setdefault(cell, {})[side] = text.get_text()
                else:
                    found[cell] = text.get_text()
        return found

    def bar(self, panel=0):
        """The labels of its foot and its top."""
        return [words for _, words in self._texts("bar", panel)]

    def arrows(self):
        """For each cell, the (down, right) of its arrows as they lie on the screen."""
        found, to_screen = {}, self.part("arrows").get_transform().transform
        for path in self.part("arrows").get_paths():
            column, row = np.floor(path.vertices[0]).astype(int).tolist()
            offsets = to_screen(path.vertices) - to_screen((column + 0.5, row + 0.5))
            tip = offsets[np.hypot(*offsets.T).argmax()]
            right, up = np.round(tip / np.hypot(*tip)).astype(int).tolist()
            found.setdefault((row, column), set()).add((-up, right))
        return found

    def _texts(self, gid, panel):
        for text in self.figure.axes[panel].texts:
            if text.get_gid() == gid:
                column, row = text.get_position()
                yield (int(row), int(column)), text.get_text()
