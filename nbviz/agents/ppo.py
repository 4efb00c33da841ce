"""Proximal policy optimisation (Schulman et al., 2017), for discrete and continuous actions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from nbviz.agents import networks
from nbviz.agents.common import amount, fraction, generator, remaining, single_env
from nbviz.agents.files import FilePath
from nbviz.core.checks import count
from nbviz.core.episode import Decision
from nbviz.policies.adapters import batch_form_of
from nbviz.policies.settings import keep_arguments
from nbviz.run.run import Run


class _Rollout(NamedTuple):
    states: torch.Tensor
    actions: torch.Tensor
    rewards: torch.Tensor
    next_states: torch.Tensor
    terminated: torch.Tensor
    ended: torch.Tensor


class PPO:
    """An actor that picks actions, and a critic that says how good each state is.

    Each iteration plays a rollout, then nudges the actor toward the actions that turned out
    better than the critic expected, but never far from the policy that played them. It logs
    ``actor_loss``, ``critic_loss``, ``entropy``, ``approx_kl`` (how far the policy moved) and
    ``learning_rate``.

    Args:
        env: An id, a factory or an env, with Discrete or Box actions.
        seed: Fixes the weights, the exploration and the env.
        learning_rate: At the start. It falls to 0 at the run's last step.
        gamma: The discount.
        gae_lambda: From 0 (trust the critic) to 1 (trust the rewards that followed).
        clip: How far an action's probability ratio may move from 1.
        entropy_bonus: The weight of a reward for staying undecided.
        rollout_steps: Steps played in each iteration.
        epochs: Passes over each rollout.
        batch_size: Steps in each gradient update.
        hidden: The width of both hidden layers.

    Attributes:
        network: The torch module that holds the weights of the actor and the critic.
    """

    deterministic = True

    def __init__(
        self,
        env: Any,
        *,
        seed: int | None = None,
        learning_rate: float = 1e-3,
        gamma: float = 0.98,
        gae_lambda: float = 0.9,
        clip: float = 0.2,
        entropy_bonus: float = 0.0,
        rollout_steps: int = 1024,
        epochs: int = 10,
        batch_size: int = 128,
        hidden: int = 64,
    ) -> None:
        keep_arguments(self, locals())
        self.gamma, self._gae_lambda = fraction("gamma", gamma), fraction("gae_lambda", gae_lambda)
        self._learning_rate = fraction("learning_rate", learning_rate)
        self._clip = amount("clip", clip)
        self._entropy_bonus = amount("entropy_bonus", entropy_bonus)
        self._rollout_steps = count("rollout_steps", rollout_steps, least=2)
        self._epochs, self._batch_size = count("epochs", epochs), count("batch_size", batch_size)
        self._rng = generator(seed)
        self.env = single_env(env)
        self._space: Any = self.env.action_space
        self._discrete = isinstance(self._space, spaces.Discrete)
        if not isinstance(self._space, spaces.Discrete | spaces.Box):
            raise TypeError(
                f"PPO needs Discrete or Box actions, and this env has {self._space}. "
                "Wrap it in gymnasium.wrappers.TransformAction."
            )

        self._features = networks.Features(self.env.observation_space)
        sizes, outputs = (self._features.size, count("hidden", hidden)), spaces.flatdim(self._space)
        self._actor = networks.Mlp(*sizes, outputs, self._rng, tanh=True)
        self._critic = networks.Mlp(*sizes, 1, self._rng, tanh=True)
        self._log_std = nn.Parameter(torch.zeros(outputs))
        self._unit = torch.ones(())  # The return that a 1 from the critic stands for.
        self.network = nn.ModuleDict({"actor": self._actor, "critic": self._critic})
        self.network.register_buffer("unit", self._unit)
        if not self._discrete:
            self.network.register_parameter("log_std", self._log_std)
        self._optimizer = networks.adam(self.network)

    def act(self, observation: Any) -> Decision:
        """The most likely action, with the actor's probabilities and the critic's value."""
        state = self._features(observation)
        output = self._actor.one(state)
        value = float(self._critic.one(state)[0]) * float(self._unit)
        if not self._discrete:
            return Decision(self._for_env(output), value=value)
        best = output.argmax()
        odds = np.exp(output - output[best])
        return Decision(self._for_env(best), probabilities=odds / odds.sum(), value=value)

    @networks.one_thread()
    def learn(self, run: Run) -> None:
        """Train until the run stops."""
        env = run.watch(self.env)
        state = self._features(env.reset(seed=int(self._rng.integers(2**31)))[0])
        for _ in run.iterations():
            learning_rate = self._learning_rate * remaining(run)
            rollout, state = self._collect(env, state, run)
            if len(rollout.states) > 1:  # One action cannot be compared with another.
                run.log(self._update(rollout, learning_rate), learning_rate=learning_rate)

    def save(self, path: FilePath) -> None:
        """Write the weights, the optimiser and the random state."""
        self._learner().save(path)

    def load(self, path: FilePath) -> None:
        """Read what ``save`` wrote. A file that does not fit is refused, and changes nothing."""
        self._learner().load(path)

    def _learner(self) -> networks.Learner:
        return networks.Learner("PPO", self.network, self._optimizer, self._rng)

    @batch_form_of(act)
    def _act_on_batch(self, observations: Any) -> Decision:
        states, space = self._features.of_batch(observations), self._space
        output = self._actor.many(states)
        value = self._critic.many(states)[:, 0] * float(self._unit)
        if not self._discrete:
            actions = output.reshape(-1, *space.shape).clip(space.low, space.high)
            return Decision(actions.astype(space.dtype), value=value)
        odds = np.exp(output - output.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return Decision(space.start + output.argmax(axis=1), probabilities=odds, value=value)

    def _collect(self, env: Any, state: Any, run: Run) -> tuple[_Rollout, Any]:
        steps = []
        for _ in range(self._rollout_steps):
            action = self._sample(self._actor.one(state))
            observation, reward, terminated, truncated, _ = env.step(self._for_env(action))
            next_state, ended = self._features(observation), terminated or truncated
            steps.append((state, action, float(reward), next_state, terminated, ended))
            state = self._features(env.reset()[0]) if ended else next_state
            if run.stopped:
                break
        columns = (np.array(column, dtype=np.float32) for column in zip(*steps, strict=True))
        return _Rollout(*map(torch.from_numpy, columns)), state

    def _update(self, rollout: _Rollout, learning_rate: float) -> dict[str, Any]:
        if not self._optimizer.state:
            # Networks learn best near 1, so the first rollout's rewards set the critic's unit.
            horizon = 1 / max(1 - self.gamma, 0.01)
            self._unit.fill_(max(float(rollout.rewards.abs().mean()) * horizon / 4, 1.0))
        with torch.no_grad():
            old_log_probs = self._policy(rollout.states).log_prob(rollout.actions)
            advantages, targets = self._advantages(rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        records = []
        for _ in range(self._epochs):
            order = torch.from_numpy(self._rng.permutation(len(advantages)))
            for batch in order.split(self._batch_size):
                states, advantage = rollout.states[batch], advantages[batch]
                policy = self._policy(states)
                log_ratio = policy.log_prob(rollout.actions[batch]) - old_log_probs[batch]
                ratio = log_ratio.exp()
                clipped = ratio.clamp(1 - self._clip, 1 + self._clip)
                actor_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
                critic_loss = ((self._value(states) - targets[batch]) / self._unit).square().mean()
                entropy = policy.entropy().mean()

                self._optimizer.zero_grad()
                (actor_loss + critic_loss - self._entropy_bonus * entropy).backward()
                for network in (self._actor, self._critic):  # Apart, since their scales differ.
                    nn.utils.clip_grad_norm_(network.parameters(), 0.5, foreach=True)
                self._optimizer.step()
                moved = (ratio - 1 - log_ratio).mean()
                records.append([x.item() for x in (actor_loss, critic_loss, entropy, moved)])
        names = ("actor_loss", "critic_loss", "entropy", "approx_kl")
        return dict(zip(names, np.mean(records, axis=0), strict=True))

    def _advantages(self, rollout: _Rollout) -> tuple[torch.Tensor, torch.Tensor]:
        """How much better each step went than expected (GAE), and the critic's new targets."""
        values = self._value(rollout.states)
        # Only a terminal state is worth 0. One that a time limit cut off keeps its value.
        next_values = self._value(rollout.next_states) * (1 - rollout.terminated)
        advantages = (rollout.rewards + self.gamma * next_values - values).tolist()
        carries = (self.gamma * self._gae_lambda * (1 - rollout.ended)).tolist()
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += carries[step] * advantages[step + 1]
        return torch.tensor(advantages), torch.tensor(advantages) + values

    def _value(self, states: torch.Tensor) -> torch.Tensor:
        values: torch.Tensor = self._critic(states)[:, 0]
        return values * self._unit

    def _policy(self, states: torch.Tensor) -> Distribution:
        if self._discrete:
            return Categorical(logits=self._actor(states), validate_args=False)
        return Independent(Normal(self._actor(states), self._log_std.exp(), validate_args=False), 1)

    def _sample(self, output: Any) -> Any:
        """A draw from ``_policy``, in numpy: for one state that is several times quicker."""
        if self._discrete:
            return (output + self._rng.gumbel(size=output.shape)).argmax()
        deviation = np.exp(self._log_std.numpy(force=True))
        return output + deviation * self._rng.standard_normal(output.shape)

    def _for_env(self, action: Any) -> Any:
        space = self._space
        if self._discrete:
            return int(space.start + action)
        return action.reshape(space.shape).clip(space.low, space.high).astype(space.dtype)
