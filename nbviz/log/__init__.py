"""Callbacks that write text and TensorBoard event files."""
