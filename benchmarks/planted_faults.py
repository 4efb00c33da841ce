"""The trainings that ``benchmarks.diagnosis`` scores: healthy ones, and ones with a fault."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

import nbviz
from nbviz import agents


class Setup(NamedTuple):
    agent: str
    env: str
    steps: int
    options: tuple = ()
    limit: int | None = None
    """An episode's most steps, in place of the env's own."""

    @property
    def envs(self) -> int:
        return 4 if self.agent.endswith("normalised") else 1


SETUPS = {
    "tuning": [
        Setup("PPO", "CartPole-v1", 12_000),
        Setup("DQN", "CartPole-v1", 10_000),
        Setup("QLearning", "FrozenLake-v1", 40_000),
        Setup("QLearning", "CliffWalking-v1", 20_000, limit=200),
        Setup("PPO", "Pendulum-v1", 40_000),
        Setup("SB3 PPO", "CartPole-v1", 6_000),
        Setup("SB3 PPO normalised", "Walker2d-v5", 8_000),
    ],
    "second-tuning": [  # Held out at first. Three rules were changed after its round 0.
        Setup("PPO", "InvertedPendulum-v5", 12_000),
        Setup("PPO", "Acrobot-v1", 20_000),
        Setup("QLearning", "Taxi-v4", 100_000),
        Setup("DQN", "MountainCar-v0", 25_000, (("hold", 25), ("final_epsilon", 0.3))),
        Setup("PPO", "Reacher-v5", 15_000),
        Setup("SB3 PPO", "InvertedDoublePendulum-v5", 8_000),
        Setup("SB3 PPO normalised", "Hopper-v5", 8_000),
    ],
    "held-out": [
        Setup("QLearning", "CliffWalkingSlippery-v1", 30_000, limit=100),
        Setup("PPO", "Swimmer-v5", 6_000, limit=100),
        Setup("PPO", "Pusher-v5", 6_000),
        Setup("SB3 PPO", "Swimmer-v5", 4_000, limit=100),
        Setup("SB3 PPO normalised", "HalfCheetah-v5", 6_000, limit=100),
    ],
}
FIRST_SEED = {"tuning": 0, "second-tuning": 100, "held-out": 200}

NOT_LEARNING = {"no_better_than_random", "constant_action", "collapse"}
FAULTS = {  # Each with the kinds of finding that count as having found it.
    "inverted reward": NOT_LEARNING,
    "missing reward": {"no_reward"},
    "learning rate of 1": NOT_LEARNING | {"not_finite", "value_mismatch"},
    "observations x 1,000": {"observation_scale"},
    "NaN": {"not_finite"},
    "ignored action": NOT_LEARNING | {"no_reward"},
    "inverted half-way": {"collapse", "value_mismatch"},
    "other evaluation env": {"evaluation_gap"},
}
HARMLESS = {
    "QLearning": ("learning rate of 1", "observations x 1,000"),
    "SB3 PPO normalised": ("observations x 1,000",),
}


class Case(NamedTuple):
    setup: Setup
    fault: str | None
    seed: int

    @property
    def name(self) -> str:
        words = f"{self.setup.agent} {self.setup.env} {self.fault or 'healthy'} {self.seed}"
        return words.replace(",", "").replace(" ", "_")


def cases(group: str, rounds: Iterable[int]) -> list[Case]:
    """A round has, for each setup, four healthy runs and one with each fault that applies."""
    found = []
    for number in rounds:
        for turn, fault in enumerate([None, *[*FAULTS][:4], None, None, *[*FAULTS][4:], None]):
            for place, setup in enumerate(SETUPS[group]):
                if fault not in HARMLESS.get(setup.agent, ()):
                    seed = FIRST_SEED[group] + 13 * number + turn + place
                    found.append(Case(setup, fault, seed))
    return found


class Faulty(gym.Wrapper):
    """Changes the action or the step's result, from step ``start`` on."""

    def __init__(self, env, fault, start=0):
        super().__init__(env)
        self.fault, self.start, self.steps = fault, start, 0

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.action_space.seed(seed + 1)
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        self.steps += 1
        if self.fault == "random action":
            action = self.action_space.sample()
        elif self.fault == "fixed action":
            action = np.zeros_like(action) if np.ndim(action) else 0
        observation, reward, *rest = self.env.step(action)
        if self.fault == "invert" and self.steps >= self.start:
            reward = -reward
        elif self.fault == "no reward":
            reward = 0.0
        elif self.fault == "NaN reward" and self.steps == self.start:
            reward = math.nan
        elif self.fault == "NaN observation" and self.steps == self.start:
            observation = observation * math.nan
        return observation, reward, *rest


def make_env(case: Case, *, evaluation: bool) -> gym.Env:
    """Most faults come in two forms, which alternate with the seed."""
    env, odd = gym.make(case.setup.env, max_episode_steps=case.setup.limit), case.seed % 2
    space, steps = env.observation_space, case.setup.steps // case.setup.envs
    match case.fault:
        case "inverted reward":
            return Faulty(wrappers.RecordEpisodeStatistics(env) if odd else env, "invert")
        case "missing reward":
            return Faulty(env, "no reward")
        case "observations x 1,000":
            unbounded = gym.spaces.Box(-np.inf, np.inf, space.shape, space.dtype)
            return wrappers.TransformObservation(
                env, lambda seen: seen * 1_000, unbounded if odd else space
            )
        case "NaN" if not evaluation:
            part = "observation" if odd and isinstance(space, gym.spaces.Box) else "reward"
            return Faulty(env, f"NaN {part}", steps * 2 // 5)
        case "ignored action":
            return Faulty(env, "random action" if odd else "fixed action")
        case "inverted half-way" if not evaluation:
            return Faulty(wrappers.RecordEpisodeStatistics(env), "invert", steps)
        case "other evaluation env" if evaluation:
            if isinstance(space, gym.spaces.Box):
                return wrappers.TransformObservation(env, np.negative, space)
            return wrappers.TransformObservation(env, lambda seen: (seen + 1) % space.n, space)
    return env


def train(case: Case, folder) -> None:
    setup, env = case.setup, make_env(case, evaluation=False)
    options = dict(setup.options, seed=case.seed)
    if case.fault == "learning rate of 1":
        options["learning_rate"] = 1.0
    if setup.agent.startswith("SB3"):
        from stable_baselines3 import PPO
        from stable_baselines3.common.monitor import Monitor
        from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

        if setup.envs > 1:
            makers = [lambda: Monitor(make_env(case, evaluation=False))] * setup.envs
            env = VecNormalize(DummyVecEnv(makers))
        options = {
            "learning_rate": 1e-3,
            "n_steps": 512 // setup.envs,
            "batch_size": 128,
            **options,
        }
        agent = PPO("MlpPolicy", env, device="cpu", **options)
    else:
        agent = getattr(agents, setup.agent)(env, **options)
    apart = case.fault in ("NaN", "inverted half-way", "other evaluation env")
    # Stable-Baselines3 raises once its weights are NaN. The folder is what a user would have left.
    fatal = (ValueError,) if case.fault in ("NaN", "learning rate of 1") else ()
    with warnings.catch_warnings(action="ignore"), suppress(*fatal):
        nbviz.train(
            agent,
            total_steps=setup.steps * (2 if case.fault == "inverted half-way" else 1),
            eval_env=(lambda: make_env(case, evaluation=True)) if apart else None,
            directory=folder,
            overwrite=True,
            show=False,
        )
