"""PettingZoo: ``watch``, ``Evaluator`` and ``play`` take its parallel and turn-based envs."""
