"""Callbacks that write checkpoints and pictures."""
