"""Widgets for lessons."""
