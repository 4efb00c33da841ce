"""A PettingZoo env as one Gymnasium env, played by the whole team.

Observations and actions are dicts of the agents whose move it is, and the reward is the sum of all
agents' rewards.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from gymnasium import spaces

from nbviz.core.numbers import to_scalar
from nbviz.envs.observations import Partial
from nbviz.envs.views import UnknownSpace, View, layers


class Move(NamedTuple):
    """What came of one step of all agents, or of one agent's turn."""

    observations: dict[Hashable, Any]
    """Of the agents who are to move next."""
    rewards: dict[Hashable, float]
    terminated: bool
    truncated: bool
    infos: Mapping[Hashable, Any]


def parallel_move(env: Any, result: Any) -> Move:
    """The game is over once no agent is left. Some envs never take finished agents off the list."""
    observations, rewards, terminations, truncations, infos = result
    listed = getattr(env, "agents", observations)
    left = [agent for agent in listed if not (terminations.get(agent) or truncations.get(agent))]
    shown = {agent: observations[agent] for agent in left or observations if agent in observations}
    return Move(shown, _numbers(rewards), *_ending(bool(left), terminations, truncations), infos)


def turn_move(env: Any) -> Move:
    """Just after a living agent's step, and with no observation."""
    terminations, truncations = env.terminations, env.truncations
    goes_on = not all(terminations[agent] or truncations[agent] for agent in env.agents)
    ending = _ending(goes_on, terminations, truncations)
    return Move({}, _numbers(env.rewards), *ending, dict(env.infos))


class TurnInfos:
    """Picks each agent's ``info`` once for each of its actions, as a parallel env gives it.

    That is what ``last`` hands to the agent at its next turn, or when it finishes. An env goes on
    holding that ``info`` through the others' turns.
    """

    def __init__(self) -> None:
        self._waiting: set[Hashable] = set()
        self._finished: set[Hashable] = set()

    def before_turn(self, env: Any) -> dict[Hashable, Any]:
        agent = env.agent_selection
        return {agent: env.infos.get(agent)} if agent in self._waiting else {}

    def after_turn(self, env: Any, mover: Hashable) -> dict[Hashable, Any]:
        finished = [one for one in env.agents if env.terminations[one] or env.truncations[one]]
        new = {one: env.infos.get(one) for one in finished if one not in self._finished}
        self._finished = set(finished)
        self._waiting = (self._waiting | {mover}) - self._finished
        return new


def is_finished(env: Any) -> bool:
    """Whether the selected agent is only waiting to be taken off the list, by ``step(None)``."""
    agent = env.agent_selection
    return not env.agents or bool(env.terminations[agent] or env.truncations[agent])


def _ending(goes_on: bool, terminations: Any, truncations: Any) -> tuple[bool, bool]:
    cut_off = any(cut and not terminations.get(agent) for agent, cut in truncations.items())
    return not (goes_on or cut_off), cut_off and not goes_on


def _numbers(rewards: Mapping[Hashable, Any]) -> dict[Hashable, float]:
    return {agent: to_scalar("The reward", reward) for agent, reward in rewards.items()}


class ByAgent(spaces.Dict):
    """Also has a space for an agent who was not announced in ``possible_agents``."""

    def __getitem__(self, key: Any) -> spaces.Space[Any]:
        return self.spaces[key] if key in self.spaces else UnknownSpace()


class TeamView(View):
    """``info`` has each agent's own, and every agent's ``reward``, ``return`` and ``turn``.

    Attributes:
        infos: Each agent's latest ``info``, which may hold its action mask.
    """

    observation_space: ByAgent

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.team = list(getattr(env, "possible_agents", ()))
        self.observation_space = ByAgent([(one, env.observation_space(one)) for one in self.team])
        self.action_space = ByAgent([(one, env.action_space(one)) for one in self.team])
        self.infos: Mapping[Hashable, Any] = {}
        self._returns: dict[Hashable, float] = {}
        self._played: list[dict[Hashable, float]] = []

    def means(self, episodes: int) -> dict[str, float]:
        """Each agent's return, over the episodes that it took part in."""
        played, self._played = self._played[-episodes:], []
        agents = dict.fromkeys(agent for returns in played for agent in returns)
        return {
            f"return/{agent}": fmean(returns[agent] for returns in played if agent in returns)
            for agent in agents
        }

    def observation_wrappers(self) -> tuple[str, ...]:
        """SuperSuit's have no base class in common, so they are known by name or by their space."""
        return tuple(
            type(outer).__name__
            for outer, inner in pairwise(layers(self.env))
            if "observation" in type(outer).__name__.lower()
            or any(outer.observation_space(a) != inner.observation_space(a) for a in self.team)
        )

    def reward_wrapper(self) -> str | None:
        *wrappers, _ = (type(layer).__name__ for layer in layers(self.env))
        return next((name for name in wrappers if "reward" in name.lower()), None)

    @property
    def spec(self) -> None:  # type: ignore[override]
        return None

    def _begin(self, infos: Mapping[Hashable, Any]) -> dict[Any, Any]:
        self.infos, self._returns = infos, {}
        self._played.append(self._returns)
        return dict(infos)

    def _result(self, move: Move, **more: Any) -> tuple[Any, float, bool, bool, dict[Any, Any]]:
        for agent, reward in move.rewards.items():
            self._returns[agent] = self._returns.get(agent, 0.0) + reward
        info: dict[Any, Any] = {"reward": move.rewards, **more, "return": dict(self._returns)}
        info.update(move.infos)
        reward = sum(move.rewards.values())
        return self._observed(move.observations), reward, move.terminated, move.truncated, info

    def _observed(self, observations: dict[Hashable, Any]) -> dict[Hashable, Any]:
        whole = self.space_of_a_step is self.observation_space
        return Partial(observations, self.observation_space) if whole else observations


class ParallelView(TeamView):
    """A step is one move of all living agents."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._observed(living(self.env, observations)), self._begin(infos)

    def step(self, action: Any) -> Any:
        move = parallel_move(self.env, self.env.step(action))
        self.infos = move.infos
        return self._result(move)


def living(env: Any, observations: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    listed = getattr(env, "agents", observations)
    return {agent: observations[agent] for agent in listed if agent in observations}


class TurnView(TeamView):
    """A step is one living agent's turn. The empty turns of finished agents are taken at once."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        own = list(self.observation_space.values())
        self._alike = bool(own) and all(space == own[0] for space in own)
        self._turn_infos = TurnInfos()

    @property
    def space_of_a_step(self) -> spaces.Space[Any]:
        """Only the agent who is to move observes. Agents that are alike share their places."""
        return self.observation_space[self.team[0]] if self._alike else self.observation_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.env.reset(seed=seed, options=options)
        self._turn_infos, observations = TurnInfos(), self._next_turn()
        info = {"turn": dict.fromkeys(observations, 1)} | self._begin(self.env.infos)
        return self._observed(observations), info

    def step(self, action: Any) -> Any:
        env, mover = self.env, self.env.agent_selection
        env.step(action[mover])
        move, infos = turn_move(env), self._turn_infos.after_turn(env, mover)
        if not (move.terminated or move.truncated):
            move = move._replace(observations=self._next_turn())
            infos |= self._turn_infos.before_turn(env)
        self.infos = dict(env.infos)
        return self._result(move._replace(infos=infos), turn=dict.fromkeys(move.observations, 1))

    def _next_turn(self) -> dict[Hashable, Any]:
        env = self.env
        while env.agents and is_finished(env):
            env.step(None)
        return {env.agent_selection: env.observe(env.agent_selection)} if env.agents else {}
