"""Routing by flag, the time budget and the shared figure."""
