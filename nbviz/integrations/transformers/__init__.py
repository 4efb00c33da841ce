"""Hugging Face's ``Trainer``, and TRL's trainers with their completions."""

from nbviz.integrations.transformers.callback import watch

__all__ = ["watch"]
