"""Deep Q-learning (Mnih et al., 2015), with double Q targets (van Hasselt et al., 2016)."""

from __future__ import annotations

import copy
from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from nbviz.agents import networks
from nbviz.agents.common import falling, finite, fraction, generator, remaining, single_env, switch
from nbviz.agents.files import FilePath
from nbviz.agents.memory import Memory
from nbviz.core.checks import count
from nbviz.core.episode import Decision
from nbviz.policies.adapters import batch_form_of
from nbviz.policies.settings import keep_arguments
from nbviz.run.run import Run


class DQN:
    """Q-learning with a network in place of the table, fitted to remembered steps.

    Each iteration plays some steps into a replay buffer, then fits the network to targets that
    come from a frozen copy of it. It logs ``td_loss``, ``mean_q``, ``epsilon`` and
    ``learning_rate``.

    Args:
        env: An id, a factory or an env, with Discrete actions.
        seed: Fixes the weights, the exploration and the env.
        learning_rate: At the start. It falls to 0 at the run's last step.
        gamma: The discount.
        epsilon: The share of random actions at the start.
        final_epsilon: What that falls to over the first fifth of the run.
        hold: For how many steps a random action is kept up. MountainCar's goal is seldom found
            with 1, and soon with 25.
        double: Let the network pick the next action and its frozen copy value it, which curbs
            overestimates. ``False`` takes the frozen copy's maximum.
        lookahead: How many real rewards a target adds up before it trusts the network. The paper
            has 1, and a few more learn more steadily.
        max_value: The most that a state can be worth, if that is known: -1 where every step costs
            1. The network then cannot guess higher.
        buffer_size: How many steps are remembered.
        rollout_steps: Steps played in each iteration.
        updates: Gradient updates in each iteration.
        batch_size: Steps in each gradient update.
        hidden: The width of both hidden layers.

    Attributes:
        network: The torch module that holds the weights.
    """

    deterministic = True

    def __init__(
        self,
        env: Any,
        *,
        seed: int | None = None,
        learning_rate: float = 3e-3,
        gamma: float = 0.99,
        epsilon: float = 1.0,
        final_epsilon: float = 0.05,
        hold: int = 1,
        double: bool = True,
        lookahead: int = 10,
        max_value: float | None = None,
        buffer_size: int = 50_000,
        rollout_steps: int = 128,
        updates: int = 16,
        batch_size: int = 128,
        hidden: int = 64,
    ) -> None:
        keep_arguments(self, locals())
        self.gamma = fraction("gamma", gamma)
        self._learning_rate = fraction("learning_rate", learning_rate)
        self._epsilons = fraction("epsilon", epsilon), fraction("final_epsilon", final_epsilon)
        self._double, self._lookahead = switch("double", double), count("lookahead", lookahead)
        self._hold, self._rollout_steps = count("hold", hold), count("rollout_steps", rollout_steps)
        self._held: list[int] = []
        self._updates, self._batch_size = count("updates", updates), count("batch_size", batch_size)
        self._rng = generator(seed)
        self.env = single_env(env)
        space = self.env.action_space
        if not isinstance(space, spaces.Discrete):
            raise TypeError(
                f"DQN needs Discrete actions, and this env has {space}. Try agents.PPO."
            )
        self._first_action, self._actions = int(space.start), int(space.n)

        self._features = networks.Features(self.env.observation_space)
        self._memory = Memory(count("buffer_size", buffer_size), self._features.size)
        sizes = self._features.size, count("hidden", hidden), self._actions
        ceiling = None if max_value is None else finite("max_value", max_value)
        self.network = networks.Mlp(*sizes, self._rng, tanh=False, ceiling=ceiling)
        self._optimizer = networks.adam(self.network)

    def act(self, observation: Any) -> Decision:
        """The action with the highest Q-value, with the Q-values."""
        q_values = self.network.one(self._features(observation))
        best = int(q_values.argmax())
        return Decision(self._first_action + best, q_values=q_values, value=q_values[best])

    @networks.one_thread()
    def learn(self, run: Run) -> None:
        """Train until the run stops."""
        env = run.watch(self.env)
        state = self._features(env.reset(seed=int(self._rng.integers(2**31)))[0])
        recent: list[tuple[networks.Vector, int, float]] = []
        self._held = []
        for _ in run.iterations():
            epsilon = falling(*self._epsilons, run, over=0.2)
            learning_rate = self._learning_rate * remaining(run)
            for _ in range(self._rollout_steps):
                action = self._explore(state, epsilon)
                observation, reward, terminated, cut_off, _ = env.step(self._first_action + action)
                next_state = self._features(observation)
                recent.append((state, action, float(reward)))
                while recent and (len(recent) == self._lookahead or terminated or cut_off):
                    self._remember(recent, next_state, terminated)
                    del recent[0]
                state = self._features(env.reset()[0]) if terminated or cut_off else next_state
                if run.stopped:
                    break
            if len(self._memory):
                run.log(self._fit(learning_rate), epsilon=epsilon, learning_rate=learning_rate)

    def save(self, path: FilePath) -> None:
        """Write the weights, the optimiser, the replay buffer and the random state."""
        self._learner().save(path, memory=self._memory.contents())

    def load(self, path: FilePath) -> None:
        """Read what ``save`` wrote. A file that does not fit is refused, and changes nothing."""
        self._memory.refill(self._learner().load(path)["memory"])

    def _learner(self) -> networks.Learner:
        return networks.Learner("DQN", self.network, self._optimizer, self._rng)

    @batch_form_of(act)
    def _act_on_batch(self, observations: Any) -> Decision:
        q_values = self.network.many(self._features.of_batch(observations))
        actions = self._first_action + q_values.argmax(axis=1)
        return Decision(actions, q_values=q_values, value=q_values.max(axis=1))

    def _explore(self, state: networks.Vector, epsilon: float) -> int:
        # Holds start rarely enough that the share of random steps is still epsilon.
        if not self._held and self._rng.random() < epsilon / (self._hold * (1 - epsilon) + epsilon):
            self._held = [int(self._rng.integers(self._actions))] * self._hold
        return self._held.pop() if self._held else int(self.network.one(state).argmax())

    def _remember(self, steps: list[Any], last_state: networks.Vector, terminated: bool) -> None:
        """Keep the first of ``steps``, with the rewards of all and the state that they led to."""
        state, action, _ = steps[0]
        gain = sum(self.gamma**delay * reward for delay, (_, _, reward) in enumerate(steps))
        # Only a terminal state is worth 0. One that a time limit cut off keeps its value.
        discount = 0.0 if terminated else self.gamma ** len(steps)
        self._memory.add(state, action, gain, last_state, discount)

    def _fit(self, learning_rate: float) -> dict[str, float]:
        frozen = copy.deepcopy(self.network)  # Targets that moved with each update would run away.
        self._optimizer.param_groups[0]["lr"] = learning_rate
        total_loss = total_q = 0.0
        for _ in range(self._updates):
            batch = self._memory.sample(self._batch_size, self._rng)
            with torch.no_grad():
                next_q = frozen(batch.next_states)
                picker = self.network(batch.next_states) if self._double else next_q
                future = next_q.gather(1, picker.argmax(1, keepdim=True))
                targets = batch.gains + batch.discounts * future
            q = self.network(batch.states).gather(1, batch.actions)
            loss = nn.functional.mse_loss(q, targets)

            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()
            total_loss, total_q = total_loss + loss.item(), total_q + q.mean().item()
        return {"td_loss": total_loss / self._updates, "mean_q": total_q / self._updates}
