"""A scene of typed marks, and its two renderers: the browser and matplotlib."""
