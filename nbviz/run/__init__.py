"""One training: its life cycle, and what a loop or a watched env tells it."""
