"""Playing a policy apart from its training."""

from __future__ import annotations

from typing import Any

from nbviz.core import checks
from nbviz.core.episode import Evaluation
from nbviz.envs.api import EnvSource
from nbviz.evaluation.runner import EvaluationOptions, EvaluationRunner
from nbviz.evaluation.scenarios import Scenarios, starts_of
from nbviz.policies.adapters import check_policy
from nbviz.rollout.returns import ReturnReader, check_return_reader


class Evaluator:
    """Scores a copy of a policy on the same seeds, from the same state of the env, each time.

    >>> Evaluator(lambda observation: 0, "CartPole-v1", episodes=3).evaluate().lengths
    array([11, 10,  9])

    Args:
        policy: A function from observation to action or ``Decision``, a torch module, an agent
            or a Stable-Baselines3 model.
        env: An id, a factory, or an env or vector env that training does not use. By default
            a checked copy of the env that the run watches.
        every_steps: How often a ``Run`` evaluates, besides at its start and end.
        episodes: How many to play each time.
        scenarios: In place of ``episodes``: a list of seeds, or of the ``options`` of ``reset``.
            Each is played once in every evaluation.
        max_steps: Where to cut an episode off. By default the env's own limit; with none, 1,000,
            unless the env is seen to end by itself later.
        seed: Of the first episode; the others count up from it.
        record: Film the episodes as they are played, for an env that does not repeat itself.
        episode_return: A key of the last ``info``, or a function of it, that gives the return.
        deterministic: ``False`` makes a Stable-Baselines3 model sample its actions.
        batched: On a vector env, give a function or an agent the whole batch of observations,
            and not one at a time.
    """

    def __init__(
        self,
        policy: Any,
        env: EnvSource | None = None,
        *,
        every_steps: int | None = None,
        episodes: int = 10,
        scenarios: Scenarios | None = None,
        max_steps: int | None = None,
        seed: int = 0,
        record: bool = False,
        episode_return: ReturnReader | None = None,
        deterministic: bool = True,
        batched: bool = False,
    ) -> None:
        check_policy(policy)
        checks.choice("batched", batched, (None, True, False))
        check_return_reader(episode_return)
        seed = checks.count("seed", seed, least=0)
        seeds = range(seed, seed + checks.count("episodes", episodes))
        options = EvaluationOptions(
            every_steps=checks.optional_count("every_steps", every_steps),
            starts=starts_of(seeds if scenarios is None else scenarios, seed),
            has_scenarios=scenarios is not None,
            max_steps=checks.optional_count("max_steps", max_steps),
            record=record,
            episode_return=episode_return,
            deterministic=deterministic,
            batched=bool(batched),
        )
        self.runner = EvaluationRunner(policy, env, options)

    def evaluate(self) -> Evaluation:
        """Play the episodes now."""
        return self.runner.evaluate_alone()
