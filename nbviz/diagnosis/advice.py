"""What to try, in the words of the agent that was trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

_RATES = ("learning_rate", "lr")
_RANDOM_SHARES = ("final_epsilon", "exploration_final_eps", "end_e")
_ENTROPY_WEIGHTS = ("entropy_bonus", "ent_coef")
_USUAL_ENTROPY_WEIGHT = 0.01


@dataclass(frozen=True)
class Learner:
    """The agent, as far as its settings tell. Each piece of advice is a phrase for a sentence.

    Attributes:
        settings: The run's config, which holds the arguments of an agent that nbviz knows.
        steps: Those that it has trained for.
    """

    settings: Mapping[str, Any]
    steps: float

    @property
    def is_table(self) -> bool:
        return self._has("sarsa", "final_epsilon")

    @property
    def is_built_in(self) -> bool:
        return self.is_table or self._has("algorithm", "rollout_steps", "hidden")

    @property
    def is_sb3(self) -> bool:
        return self._has("policy", "n_envs")

    @property
    def is_ready_made(self) -> bool:
        """Whether its update is a library's, so that the user has only arguments to change."""
        return self.is_built_in or self.is_sb3

    @property
    def can_sample(self) -> bool:
        """Whether ``deterministic=False`` changes its actions. TD3 and DDPG have only noise."""
        return self.is_sb3 and ("ent_coef" in self.settings or not self._has("action_noise"))

    def lower_rate(self) -> str:
        """
        >>> Learner({"lr": 0.003}, 0).lower_rate()
        'set lr=0.0003, a tenth of what it was'
        """
        if found := self._setting(_RATES):
            name, rate = found
            return f"set {name}={rate / 10:g}, a tenth of what it was"
        return "divide the learning rate by 10"

    def explore_more(self) -> str:
        if found := self._setting(_RANDOM_SHARES):
            name, share = found
            if share < 0.5:
                return f"explore more, with {name}={min(max(3 * share, 0.2), 0.9):g}"
            return self.train_longer()
        if found := self._setting(_ENTROPY_WEIGHTS):
            name, weight = found
            return f"explore more, with {name}={max(3 * weight, _USUAL_ENTROPY_WEIGHT):g}"
        if self.is_sb3 and "action_noise" in self.settings:
            return "explore more, with a larger action_noise=NormalActionNoise(...)"
        return "explore more"

    def train_longer(self) -> str:
        if self.is_ready_made and self.steps > 0:
            return f"train for longer, as with total_steps={round(3 * self.steps):_}"
        return "train for longer"

    def if_own(self, phrase: str) -> str:
        """A space and a sentence on the update's code; nothing where that code is a library's."""
        return "" if self.is_ready_made else f" If the update is your own code, {phrase}."

    def _has(self, *names: str) -> bool:
        return all(name in self.settings for name in names)

    def _setting(self, names: tuple[str, ...]) -> tuple[str, float] | None:
        """The first that is a number, and not a schedule or "auto"."""
        values = ((name, self.settings.get(name)) for name in names)
        return next(((name, float(one)) for name, one in values if isinstance(one, Real)), None)


def sentence(phrase: str) -> str:
    """
    >>> sentence("set Adam's lr=0.1")
    "Set Adam's lr=0.1."
    """
    return f"{phrase[0].upper()}{phrase[1:]}."
