"""Where pixels go: a cell, a widget, a window, a terminal or a video file."""
