"""A run whose every episode is won or lost as a table says."""

import gymnasium as gym

import nbviz

WINS = [
    [0, 0, 0, 0, 0],
    [1, 0, 0, 0, 0],
    [1, 1, 0, 0, 1],
    [1, 1, 0, 0, 0],  # The largest drop, in which seed 4 falls.
    [0, 1, 1, 0, 1],
    [1, 1, 1, 1, 0],  # The best, in which seed 4 is the odd one. Seed 1 is typical of all.
]
"""The return by evaluation and seed. Evaluations are 100 steps apart."""


class Wins(gym.Env):
    """One step, which pays the action. The observation is the seed."""

    metadata = {"render_modes": ["ansi"], "render_fps": 30}  # noqa: RUF012
    render_mode = "ansi"
    observation_space = gym.spaces.Discrete(5)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.start = seed
        return seed, {}

    def step(self, action):
        return self.start, float(action), True, False, {}

    def render(self):
        return str(self.start)


def wins(sets=None, **options):
    def evaluator(table):
        def policy(seed):
            return table[run.step // 100][seed]

        return nbviz.Evaluator(policy, Wins(), every_steps=100, episodes=5)

    chosen = {name: evaluator(table) for name, table in sets.items()} if sets else evaluator(WINS)
    run = nbviz.Run(evaluator=chosen, show=False, **options)
    with run:
        for _ in WINS[1:]:
            run.advance(100)
    return run
