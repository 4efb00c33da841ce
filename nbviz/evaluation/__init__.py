"""Scoring a policy apart from its training."""
