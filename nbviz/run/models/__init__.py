"""Measuring a torch module as it trains, for ``watch_model``."""
