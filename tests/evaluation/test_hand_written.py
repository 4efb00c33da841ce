"""Envs and policies as people write them in a cell: with hidden state, wherever it can be kept."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.core.internal import internal

CELL = """
import functools, itertools, random, types
import gymnasium as gym, numpy as np

DAY = [0]
day = 0
env_rng = np.random.default_rng(1)

class Base(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Box(-9, 9, (1,))
    days = 0

    def __init__(self, length):
        self.length, self.day, self.dates = length, 0, itertools.count(1)
        self.rng, self.python_rng = np.random.default_rng(2), random.Random(3)
        self.buffer = np.zeros(2, np.float32)

    def reset(self, seed=None):
        global day
        super().reset(seed=seed)
        {advance}
        self.t = 0
        return self.observe(), {{}}

    def observe(self):
        self.buffer[:] = self.t, self.day
        return {observation}

class Market(Base):
    def reset(self, seed=None):
        return {parent}.reset(seed=seed)

    def step(self, action):
        {scale}
        self.t += 1
        reward = float(action[0]) * (1 + self.day) + {noise}
        return self.observe(), reward, self.t >= self.length, False, {{}}

epsilon = 1.0
visits = {{}}
policy_rng = np.random.default_rng(4)

class Agent:
    calls = 0

    def __init__(self):
        self.epsilon, self.counts, self.rng = 1.0, np.zeros({table}), random.Random(5)
        self.memory = []

    def choose(self, observation):
        global epsilon
        {remember}
        return np.float32([level + observation[0] / 7 + {explore}])

agent = Agent()
policy = {policy}
"""

PARTS = {
    "advance": [
        "pass",
        "self.day += 1",
        "self.day = next(self.dates)",
        "day += 1; self.day = day",
        "DAY[0] += 1; self.day = DAY[0]",
        "Base.days += 1; self.day = Base.days",
    ],
    "observation": ["self.buffer", "self.buffer.copy()"],
    "parent": ["super()", "super(Market, self)"],
    "scale": ["pass", "action *= 10"],
    "noise": [
        "0",
        "self.np_random.random()",
        "self.rng.random()",
        "self.python_rng.random()",
        "env_rng.random()",
    ],
    "table": ["9", "100_000"],
    "remember": [
        "level = 1",
        "self.epsilon *= 0.9; level = self.epsilon",
        "epsilon *= 0.9; level = epsilon",
        "Agent.calls += 1; level = Agent.calls % 3",
        "self.counts[int(observation[0])] += 1; level = self.counts.max() % 3",
        "visits[0] = visits.get(0, 0) + 1; level = visits[0] % 3",
        "self.memory.append(0); level = len(self.memory) % 3",
    ],
    "explore": ["0", "self.rng.random()", "policy_rng.random()"],
    "policy": [
        "agent.choose",
        "lambda observation: agent.choose(observation)",
        "functools.partial(Agent.choose, agent)",
    ],
}


def cell(parts):
    """The variables of a notebook that has just run the cell."""
    exec(CELL.format(**parts), notebook := {"__name__": "__main__"})
    return notebook


def plain_returns(env, policy, seeds):
    returns = []
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        total, over = 0.0, False
        while not over:
            observation, reward, over, _, _ = env.step(policy(observation))
            total += reward
        returns.append(total)
    return returns


def training(env, policy, steps):
    """All that a loop sees."""
    observation, _ = env.reset(seed=9)
    seen = []
    for _ in range(steps):
        observation, reward, over, _, _ = env.step(policy(observation))
        seen.append((*observation.tolist(), reward))
        if over:
            observation, _ = env.reset()
    return seen


def scores(run):
    return [evaluation.returns.tolist() for evaluation in internal(run.history).played]


parts = st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in PARTS.items()})


@pytest.mark.filterwarnings("error::UserWarning")
@settings(max_examples=80, derandomize=True, deadline=None)
@given(parts, st.integers(1, 4), st.booleans())
def test_an_unchanged_policy_scores_as_in_a_plain_loop_at_every_evaluation(parts, length, named):
    fresh = cell(parts)
    right = plain_returns(fresh["Market"](length), fresh["policy"], range(3))
    notebook = cell(parts)
    market = notebook["Market"]
    source = (lambda: market(length)) if named else None
    evaluator = nbviz.Evaluator(notebook["policy"], source, every_steps=5, episodes=3)
    with nbviz.Run(evaluator=evaluator, total_steps=15, show=False) as run:
        training(run.watch(market(length)), lambda _: np.float32([1]), 15)
    assert scores(run) == [right] * 4


@pytest.mark.filterwarnings("error::UserWarning")
@settings(max_examples=80, derandomize=True, deadline=None)
@given(parts, st.integers(1, 4))
def test_the_training_is_the_same_with_and_without_nbviz(parts, length):
    fresh = cell(parts)
    right = training(fresh["Market"](length), fresh["policy"], 15)
    notebook = cell(parts)
    evaluator = nbviz.Evaluator(notebook["policy"], every_steps=4, episodes=2)
    with nbviz.Run(evaluator=evaluator, total_steps=15, show=False) as run:
        assert training(run.watch(notebook["Market"](length)), notebook["policy"], 15) == right
    assert len(run.history.evaluations) == 5


class Days(gym.Env):
    """Each reset is the next day, and each of its two steps pays the day's number."""

    observation_space, action_space = gym.spaces.Discrete(99), gym.spaces.Discrete(2)
    day = t = 0

    def reset(self, *, seed=None, options=None):
        self.day, self.t = self.day + 1, 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, float(self.day), self.t == 2, False, {}

    def render(self):
        return np.full((16, 16, 3), 20 * self.day, np.uint8)


class Dealt(Days):
    """A generator cannot be copied."""

    def __init__(self, first):
        self.days = (day for day in range(first, 99))

    def reset(self, *, seed=None, options=None):
        self.day = next(self.days) - 1
        return super().reset()


@pytest.mark.parametrize("policy", [lambda _: 0, torch.nn.Linear(99, 2)], ids=["function", "net"])
@pytest.mark.parametrize(
    "source",
    [
        Days,
        Days(),
        gym.wrappers.RecordEpisodeStatistics(Days()),
        lambda: Dealt(1),
        gym.vector.SyncVectorEnv([Days]),
    ],
    ids=["class", "instance", "monitored", "no copy", "vector"],
)
def test_an_env_that_the_user_names_starts_from_one_state_too(source, policy):
    evaluator = nbviz.Evaluator(policy, source, episodes=3)
    assert [evaluator.evaluate().returns.tolist() for _ in range(3)] == [[2, 4, 6]] * 3


def test_the_users_monitor_sees_the_episodes_of_the_copy():
    env = gym.wrappers.RecordEpisodeStatistics(inner := Days())
    nbviz.Evaluator(lambda _: 0, env, episodes=2).evaluate()
    assert (list(env.return_queue), env.env, inner.day) == ([2, 4], inner, 0)


def test_a_later_episode_of_an_env_with_a_memory_replays():
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, episodes=3), show=False) as run:
        run.watch(Days())
    [episode] = nbviz.replay(run, episodes="best").episodes
    assert (episode.episode_return, episode.clip.frames) == (6, 3)


@pytest.mark.parametrize("named", [False, True])
def test_a_policy_that_reads_its_env_reads_the_one_that_is_played(named):
    env = Days()
    evaluator = nbviz.Evaluator(lambda _: env.day % 2, env if named else None, episodes=2)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        run.watch(Days() if named else env)
    played = internal(run.history).played[0].episodes
    assert [episode.actions.tolist() for episode in played] == [[1, 1], [0, 0]]


def test_an_env_and_a_policy_that_share_a_variable_share_its_copy():
    class Telling(Days):
        def reset(self, **options):
            nonlocal hint
            result = super().reset()
            hint = self.day % 2
            return result

    hint = 0
    played = nbviz.Evaluator(lambda _: hint, Telling, episodes=2).evaluate().episodes
    assert ([episode.actions[0] for episode in played], hint) == ([1, 0], 0)


class Normalizer(gym.ObservationWrapper):
    mean = 0

    def observation(self, observation):
        return observation + self.mean


@pytest.mark.parametrize("kind", ["class", "function"])
def test_what_normalises_observations_by_hand_is_taken_as_it_is_now(kind):
    env = statistics = Normalizer(Days())
    statistics.mean = 0
    if kind == "function":
        statistics = {"mean": 0}
        env = gym.wrappers.TransformObservation(Days(), lambda o: o + statistics["mean"], None)
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, episodes=1), show=False) as run:
        run.watch(env)
        getattr(statistics, "__dict__", statistics)["mean"] = 5
        assert run.evaluate().episodes[0].observations.ravel().tolist() == [5, 6, 7]


def test_a_replay_buffer_is_not_copied():
    class Agent:
        def __init__(self):
            self.frames = np.zeros(2**22, np.uint8)
            self.transitions = [(np.zeros(2), step) for step in range(5_000)]

        def __call__(self, observation):
            addresses = (self.frames.ctypes.data, id(self.transitions[-1]))
            self.transitions.append(None)
            del self.transitions[-1]
            return int(addresses == own)

    agent = Agent()
    own = (agent.frames.ctypes.data, id(agent.transitions[-1]))
    assert nbviz.Evaluator(agent, Days, episodes=1).evaluate().episodes[0].actions.tolist() == [
        1,
        1,
    ]


def test_a_table_that_is_keyed_by_the_envs_own_objects_still_finds_them():
    import dataclasses
    import enum

    Side = enum.Enum("Side", ["LEFT", "RIGHT"])

    @dataclasses.dataclass(frozen=True)
    class Place:
        side: Side

    class Marker:
        limit = 3

    class Placed(Days):
        observation_space = gym.Space()

        def reset(self, **options):
            super().reset()
            return (Place(Side.RIGHT), Marker()), {}

        def step(self, action):
            return None, float(action), True, False, {}

    table = {Place(Side.RIGHT): 1}

    def policy(observation):
        place, marker = observation
        return table.get(place, 0) * isinstance(marker, Marker)

    assert nbviz.Evaluator(policy, Placed, episodes=1).evaluate().returns.tolist() == [1]


def test_a_closures_list_gets_what_the_last_evaluation_put_there_and_is_no_state():
    seen = []
    evaluator = nbviz.Evaluator(lambda o: seen.append(o) or int(len(seen) > 2), Days, episodes=1)
    assert [evaluator.evaluate().episodes[0].actions.tolist() for _ in range(2)] == [[0, 0]] * 2
    assert seen == [0, 1] * 2


def test_a_value_map_and_a_users_plot_ask_a_copy():
    class Asking(nbviz.plot.Plot):
        plot_type = nbviz.PlotType.TRAIN_EVAL

        def draw(self, axes, context):
            axes.plot([context.policy(0)])

    class Explorer:
        epsilon = 1.0

        def __call__(self, observation):
            self.epsilon /= 2
            return 0

    evaluator = nbviz.Evaluator(explorer := Explorer(), "FrozenLake-v1", episodes=1)
    with nbviz.Run([Asking(), nbviz.plot.ValueMap()], evaluator=evaluator) as run:
        run.refresh()
    assert (len(run.figure.axes) >= 2, explorer.epsilon) == (True, 1)


@pytest.mark.parametrize("flushed", [False, True])
def test_a_step_keeps_the_evaluation_of_its_final_weights_in_the_folder_too(tmp_path, flushed):
    class Paying(Days):
        def step(self, action):
            return 0, float(action), True, False, {"is_success": action}

    net = torch.nn.Linear(99, 2)
    net.weight.data.zero_(), net.bias.data.copy_(torch.tensor([1.0, 0]))
    evaluator = nbviz.Evaluator(net, Paying, every_steps=5, episodes=1)
    savers = [nbviz.save.Every(net)] * flushed
    with nbviz.Run(savers, evaluator=evaluator, directory=tmp_path, show=False) as run:
        run.advance(5)
        net.bias.data[1] = 2
    for history in (run.history, nbviz.load(tmp_path)):
        assert history.evaluations[["step", "return_mean"]].to_numpy().tolist() == [[0, 0], [5, 1]]
        assert history.metrics[["step", "value"]].to_numpy().tolist() == [[0, 0], [5, 1]]
        assert history.evaluation_episodes.episode_return.tolist() == [0, 1]
    for saver in savers:
        assert [(one.step, one.return_mean) for one in saver.saved] == [(0, 0), (5, 1)]


def test_a_policy_that_has_not_changed_since_the_last_step_is_not_evaluated_again():
    class Count(nbviz.Callback):
        def on_play_end(self, context):
            steps.append(context.train.step)

    steps, table = [], {"best": 0}
    evaluator = nbviz.Evaluator(lambda _: table["best"], Days, every_steps=5, episodes=1)
    for best in (0, 1):
        with nbviz.Run([Count()], evaluator=evaluator, show=False) as run:
            run.advance(5)
            table["best"] = best
    assert steps == [0, 5, 0, 5, 5]


def test_a_copy_of_a_copy_can_be_pickled_as_a_planner_does():
    import pickle

    def plan(_):
        ahead = pickle.loads(pickle.dumps(copy.deepcopy(env)))
        return int(ahead.step(0)[1] == env.day)

    env = Days()
    assert nbviz.Evaluator(plan, env, episodes=1).evaluate().episodes[0].actions.tolist() == [1, 1]


def test_the_global_generators_are_seeded_even_when_they_are_imported_by_name():
    choice = random.choice
    evaluator = nbviz.Evaluator(lambda _: choice([0, 1]), "CartPole-v1", episodes=2)
    first = evaluator.evaluate().lengths.tolist()
    random.random()
    assert evaluator.evaluate().lengths.tolist() == first
