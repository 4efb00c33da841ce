"""An env with scenarios, as applied users write one, and agents whose scores are known."""

import gymnasium as gym
import numpy as np

DEMAND = np.array([[1, 1, 1], [2, 2, 2], [3, 3, 3], [0, 4, 0], [5, 0, 1]])


class Shop(gym.Env):
    """Three days of one week. A sale pays 2, and each item that is ordered costs 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Box(0, 9, (2,)), gym.spaces.Discrete(6)

    def __init__(self, weeks=range(5), render_mode=None):
        self.weeks, self.render_mode = list(weeks), render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.week = options.pop("week") if options else self.np_random.choice(self.weeks)
        self.day = self.profit = 0
        return np.float32([self.week, 0]), {}

    def step(self, action):
        reward = 2 * min(int(action), DEMAND[self.week, self.day]) - int(action)
        self.day += 1
        self.profit += reward
        info = {"is_success": self.profit > 3} if self.day == 3 else {}
        return np.float32([self.week, self.day]), float(reward), self.day == 3, False, info

    def render(self):
        return np.full((16, 16, 3), 40 * self.week + 10 * self.day, np.uint8)


def weeks(*numbers):
    return [{"week": number} for number in numbers]


def profit(order, *numbers):
    """The mean over those weeks of ordering as many each day."""
    return float(np.mean([(2 * np.minimum(order, DEMAND[n]) - order).sum() for n in numbers]))


class Grower:
    """Orders one more for every 30 steps that it has trained."""

    def __init__(self, env=None):
        self.env, self.steps = env or Shop([2]), 0

    def act(self, observation):
        return min(self.steps // 30, 5)

    def learn(self, run):
        env = run.watch(self.env)
        observation, _ = env.reset(seed=0)
        for _ in run.steps():
            action = self.act(observation)
            self.steps += 1
            observation, _, over, *_ = env.step(action)
            if over:
                observation, _ = env.reset()

    def save(self, path):
        path.write_text(str(self.steps))

    def load(self, path):
        self.steps = int(path.read_text())
