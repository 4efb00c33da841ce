"""TorchRL: ``watch``, ``Evaluator`` and ``play`` take its envs and its policies."""
