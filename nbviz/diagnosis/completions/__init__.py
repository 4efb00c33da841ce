"""The checks of a language model's training."""
