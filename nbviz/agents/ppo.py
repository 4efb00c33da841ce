"""Proximal policy optimisation (Schulman et al., 2017), for discrete and continuous actions."""

from __future__ import annotations

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from nbviz.agents.common import progress, single_env
from nbviz.agents.networks import features, mlp, seeded
from nbviz.core.episode import Decision
from nbviz.loops.run import Run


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
    better than the critic expected, but never far from the policy that played them.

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
        self.env = single_env(env)
        self._space = self.env.action_space
        if not isinstance(self._space, spaces.Discrete | spaces.Box):
            raise TypeError(f"PPO needs Discrete or Box actions, and this env has {self._space}.")
        self.gamma = gamma
        self._learning_rate, self._gae_lambda, self._clip = learning_rate, gae_lambda, clip
        self._entropy_bonus = entropy_bonus
        self._rollout_steps, self._epochs, self._batch_size = rollout_steps, epochs, batch_size
        self._rng = np.random.default_rng(seed)

        inputs, outputs = spaces.flatdim(self.env.observation_space), spaces.flatdim(self._space)
        with seeded(self._rng):
            self._actor = mlp(inputs, hidden, outputs, nn.Tanh)
            self._critic = mlp(inputs, hidden, 1, nn.Tanh)
        self._log_std = nn.ParameterList([torch.zeros(outputs)])  # Of continuous actions.
        self.network = nn.ModuleDict(
            {"actor": self._actor, "critic": self._critic, "log_std": self._log_std}
        )
        self._optimizer = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)

    @torch.no_grad()
    def act(self, observation: Any) -> Decision:
        """The most likely action, with the actor's probabilities and the critic's value."""
        state = features(self.env.observation_space, observation)
        output, value = self._actor(state), self._critic(state)
        if isinstance(self._space, spaces.Discrete):
            action = self._for_env(output.argmax().numpy())
            return Decision(action, probabilities=output.softmax(0).numpy(), value=float(value))
        return Decision(self._for_env(output.numpy()), value=float(value))

    def learn(self, run: Run) -> None:
        """Train until the run stops."""
        env = run.watch(self.env)
        observation, _ = env.reset(seed=int(self._rng.integers(2**31)))
        for _ in run.iterations():
            learning_rate = self._learning_rate * (1 - progress(run))
            rollout, observation = self._collect(env, observation, run)
            if rollout is not None:
                run.log(self._update(rollout, learning_rate), learning_rate=learning_rate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the weights, the optimiser and the random state."""
        state = {"network": self.network.state_dict(), "optimizer": self._optimizer.state_dict()}
        torch.save({**state, "rng": self._rng.bit_generator.state}, path)

    def load(self, path: str | PathLike[str]) -> None:
        """Read what ``save`` wrote."""
        state = torch.load(path)
        self.network.load_state_dict(state["network"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]

    @torch.no_grad()
    def _collect(self, env: Any, observation: Any, run: Run) -> tuple[_Rollout | None, Any]:
        space, steps = self.env.observation_space, list[tuple[Any, ...]]()
        while len(steps) < self._rollout_steps and not run.stopped:
            state = features(space, observation)
            action = self._sample(self._actor(state).numpy())
            observation, reward, terminated, truncated, _ = env.step(self._for_env(action))
            ended = terminated or truncated
            steps.append((state, action, reward, features(space, observation), terminated, ended))
            if ended:
                observation, _ = env.reset()
        if len(steps) < 2:  # Too few to compare one action with another.
            return None, observation
        columns = (np.array(column, dtype=np.float32) for column in zip(*steps, strict=True))
        return _Rollout(*map(torch.from_numpy, columns)), observation

    def _update(self, rollout: _Rollout, learning_rate: float) -> dict[str, Any]:
        with torch.no_grad():
            old_log_probs = self._policy(rollout.states).log_prob(rollout.actions)
            advantages, targets = self._advantages(rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        losses = []
        for _ in range(self._epochs):
            order = torch.from_numpy(self._rng.permutation(len(advantages)))
            for batch in order.split(self._batch_size):
                policy = self._policy(rollout.states[batch])
                ratio = (policy.log_prob(rollout.actions[batch]) - old_log_probs[batch]).exp()
                clipped = ratio.clamp(1 - self._clip, 1 + self._clip)
                gain = torch.min(ratio * advantages[batch], clipped * advantages[batch])
                actor_loss, entropy = -gain.mean(), policy.entropy().mean()
                critic_loss = (
                    (self._critic(rollout.states[batch])[:, 0] - targets[batch]).pow(2).mean()
                )

                self._optimizer.zero_grad()
                (actor_loss + critic_loss - self._entropy_bonus * entropy).backward()
                for network in (self._actor, self._critic):  # Apart, since their scales differ.
                    nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                self._optimizer.step()
                losses.append([actor_loss.item(), critic_loss.item(), entropy.item()])
        return dict(zip(("actor_loss", "critic_loss", "entropy"), np.mean(losses, 0), strict=True))

    def _advantages(self, rollout: _Rollout) -> tuple[torch.Tensor, torch.Tensor]:
        """How much better each step went than expected (GAE), and the critic's new targets."""
        values = self._critic(rollout.states)[:, 0]
        # Only a terminal state is worth 0. One that a time limit cut off keeps its value.
        next_values = self._critic(rollout.next_states)[:, 0] * (1 - rollout.terminated)
        advantages = (rollout.rewards + self.gamma * next_values - values).tolist()
        carries = (self.gamma * self._gae_lambda * (1 - rollout.ended)).tolist()
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += carries[step] * advantages[step + 1]
        return torch.tensor(advantages), torch.tensor(advantages) + values

    def _policy(self, states: torch.Tensor) -> Distribution:
        if isinstance(self._space, spaces.Discrete):
            return Categorical(logits=self._actor(states))
        return Independent(Normal(self._actor(states), self._log_std[0].exp()), 1)

    def _sample(self, output: Any) -> Any:
        """A draw from ``_policy``, in numpy: for one state that is several times quicker."""
        if isinstance(self._space, spaces.Discrete):
            return np.argmax(output + self._rng.gumbel(size=output.shape))
        return self._rng.normal(output, self._log_std[0].exp().numpy())

    def _for_env(self, action: Any) -> Any:
        space: Any = self._space
        if isinstance(space, spaces.Discrete):
            return int(space.start + action)
        return np.clip(action.reshape(space.shape), space.low, space.high).astype(space.dtype)
