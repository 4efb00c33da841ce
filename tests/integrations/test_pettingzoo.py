"""PettingZoo's parallel and turn-based envs. What they hand to the loop is the expected count."""

import copy
import pickle
from collections import Counter

import numpy as np
import pettingzoo
import pytest
import torch
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from pettingzoo.classic import tictactoe_v3
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils import BaseParallelWrapper, parallel_to_aec
from torch import nn

import nbviz
from nbviz.core.internal import internal

pytestmark = pytest.mark.filterwarnings("error:Evaluations are played")


class Leaving(ParallelEnv):
    """``early`` leaves after two steps, and ``late`` after four. Each is paid its action."""

    metadata = {"render_modes": ["ansi"], "name": "leaving"}  # noqa: RUF012
    possible_agents = ("early", "late")
    render_mode = None
    seen, moves = spaces.Box(0, 9, (1,)), spaces.Discrete(3)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.each(np.zeros(1, np.float32)), self.each({"action_mask": np.int8([1, 1, 0])})

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        over = {agent: self.time == (2 if agent == "early" else 4) for agent in self.agents}
        infos = self.each({"action_mask": np.int8([1, 1, 0])})
        result = self.each(np.float32([self.time])), dict(actions), over, self.each(False), infos
        self.agents = [agent for agent in self.agents if not over[agent]]
        return result

    def each(self, value):
        return dict.fromkeys(self.agents, value)

    def render(self):
        return f"time {self.time}"


def spread():
    return simple_spread_v4.parallel_env(max_cycles=5)


def play_parallel(env, choose, seed):
    observations, _ = env.reset(seed=seed)
    returns, steps = Counter(), 0
    while env.agents:
        observations, rewards, *_ = env.step({a: choose(observations[a]) for a in env.agents})
        returns.update(rewards)
        steps += 1
    return dict(returns), steps


def play_turns(env, choose, seed):
    env.reset(seed=seed)
    returns, steps = Counter(), 0
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        returns[agent] += reward
        env.step(None if terminated or truncated else choose(observation))
        steps += not (terminated or truncated)
    return dict(returns), steps


def first_free(observation):
    return int(observation["action_mask"].argmax())


def by_position(observation):
    return int(abs(observation.sum()) * 10) % 3


GAMES = {
    "spread": (spread, play_parallel, by_position),
    "spread in turns": (lambda: simple_spread_v4.env(max_cycles=3), play_turns, by_position),
    "tic-tac-toe": (lambda: tictactoe_v3.env(screen_height=100), play_turns, first_free),
    "leaving": (Leaving, play_parallel, lambda observation: 1),
    "leaving in turns": (lambda: parallel_to_aec(Leaving()), play_turns, lambda observation: 1),
}


def logged(history, name):
    return history.metrics.query("name == @name").value.tolist()


@pytest.mark.parametrize("game", GAMES)
def test_the_returns_of_the_team_and_each_agent_are_pettingzoos_and_evaluations_replay(
    game, tmp_path
):
    make, loop, policy = GAMES[game]
    evaluator = nbviz.Evaluator(policy, episodes=2)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        env = run.watch(make())
        played = [loop(env, policy, seed) for seed in (0, 1)]
    history, totals = run.history, [sum(returns.values()) for returns, _ in played]
    assert history.episodes.episode_return.tolist() == pytest.approx(totals)
    assert history.episodes.length.tolist() == [steps for _, steps in played]
    assert history.evaluations.return_mean.tolist() == pytest.approx([np.mean(totals)] * 2)
    assert history.evaluations.length_mean.iloc[0] == history.episodes.length.mean()
    for agent in env.possible_agents:
        own = [returns[agent] for returns, _ in played]
        assert logged(history, f"episode/return/{agent}") == pytest.approx(own)
        assert logged(history, f"eval/return/{agent}") == pytest.approx([np.mean(own)] * 2)
    assert internal(history).env_check.same
    for replay in (nbviz.replay(run), nbviz.replay(tmp_path, env=make)):
        episode = replay.episodes[0]
        assert episode.clip.frames == len(episode) + 1
    assert run.figure.axes


def test_a_play_has_each_agents_actions_and_rewards_and_whose_turn_it_is():
    policies = {"player_1": first_free, "player_2": lambda o: 8 - o["action_mask"][::-1].argmax()}
    [episode] = nbviz.play(policies, tictactoe_v3.env()).episodes
    moves = [("player_1", 0), ("player_2", 8), ("player_1", 1), ("player_2", 7), ("player_1", 2)]
    assert episode.actions.tolist() == [dict([move]) for move in moves]
    infos = episode.info_columns
    assert np.flatnonzero(infos["turn/player_2"] == 1).tolist() == [1, 3]
    assert (infos["reward/player_1"][-1], infos["reward/player_2"][-1]) == (1, -1)
    assert episode.terminated


def test_an_agent_that_has_left_is_not_asked_and_a_mask_in_info_reaches_the_policy():
    def policy(observation, agent, action_mask):
        return np.flatnonzero(action_mask)[-1 if agent == "late" else 0]

    [episode] = nbviz.play(policy, Leaving()).episodes
    assert episode.actions.tolist() == [{"early": 0, "late": 1}] * 2 + [{"late": 1}] * 2


def test_a_network_takes_the_best_action_that_is_allowed():
    network = nn.Linear(18, 9)
    network.weight.data.zero_()
    network.bias.data = -torch.arange(9.0)
    [episode] = nbviz.play(network, tictactoe_v3.env()).episodes
    assert [move for action in episode.actions for move in action.values()] == list(range(7))


def test_the_same_seed_gives_the_same_weights_with_and_without_nbviz():
    def train(watched):
        torch.manual_seed(0)
        network = nn.Linear(18, 5)
        optimiser = torch.optim.SGD(network.parameters(), 0.1)

        def sample(observation):
            choices = torch.distributions.Categorical(logits=network(torch.tensor(observation)))
            if (action := choices.sample()) is not None and torch.is_grad_enabled():
                choices.log_prob(action).backward()
            return int(action)

        evaluator = nbviz.Evaluator(sample, every_steps=3, episodes=1) if watched else None
        with nbviz.Run(evaluator=evaluator, show=False) as run:
            env = run.watch(spread()) if watched else spread()
            for seed in (0, None):
                play_parallel(env, sample, seed)
                optimiser.step()
        return network.weight

    assert train(True).equal(train(False))


@pytest.mark.filterwarnings("ignore")
def test_a_watched_env_passes_pettingzoos_own_checks():
    with nbviz.Run(show=False) as run:
        parallel_api_test(run.watch(spread()), 10)
        api_test(run.watch(tictactoe_v3.env()), 10)


def test_a_copy_for_planning_does_not_count_and_watching_again_counts_once():
    with nbviz.Run(show=False) as run:
        env = run.watch(run.watch(Leaving()))
        play_parallel(env, by_position, 0)
        play_parallel(copy.deepcopy(env), by_position, 0)
    assert run.step == 4


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'late' has no policy"):
        nbviz.play({"early": by_position}, Leaving())
    with pytest.raises(TypeError, match="observation first"):
        nbviz.play(lambda agent, observation: 0, Leaving())
    env = Leaving()
    run = nbviz.Run(evaluator=nbviz.Evaluator(by_position, env), show=False)
    with run, pytest.raises(ValueError, match="given the training env"):
        run.watch(env)


class NegateObservation(BaseParallelWrapper):
    def reset(self, seed=None, options=None):
        observations, infos = self.env.reset(seed, options)
        return {agent: -seen for agent, seen in observations.items()}, infos


class ClipReward(BaseParallelWrapper):
    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        return observations, {agent: min(paid, 1) for agent, paid in rewards.items()}, *rest


def test_wrappers_that_would_make_a_curve_wrong_are_named():
    with nbviz.Run(evaluator=nbviz.Evaluator(by_position, episodes=1), show=False) as run:
        env = NegateObservation(run.watch(Leaving()))
        with pytest.warns(UserWarning, match="training env has NegateObservation, and the eval"):
            env.reset()
    with nbviz.Run(show=False) as run:
        with pytest.warns(UserWarning, match="rewards pass through ClipReward"):
            run.watch(ClipReward(Leaving()))
        play_parallel(ClipReward(run.watch(Leaving())), lambda observation: 2, 0)
    assert run.history.episodes.episode_return.tolist() == [12]


def test_a_watched_env_of_which_only_copies_are_stepped_says_so():
    with pytest.warns(UserWarning, match="never stepped itself"), nbviz.Run(show=False) as run:
        play_parallel(pickle.loads(pickle.dumps(run.watch(spread()))), by_position, 0)


def test_each_agents_info_gives_curves_in_training_and_evaluation():
    class Costly(Leaving):
        def step(self, actions):
            *result, infos = super().step(actions)
            return *result, {agent: {"cost": 0.5} for agent in infos}

    evaluator = nbviz.Evaluator(by_position, episodes=1)
    with nbviz.Run(evaluator=evaluator, info={"*/cost": "sum"}, show=False) as run:
        play_parallel(run.watch(Costly()), by_position, 0)
    for agent, cost in {"early": 1, "late": 2}.items():
        assert logged(run.history, f"episode/{agent}/cost") == [cost]
        assert logged(run.history, f"eval/{agent}/cost") == [cost] * 2


@pytest.mark.parametrize(("what", "step"), [("reward", 1), ("observation", 4)])
def test_a_nan_is_named_with_its_step(what, step):
    class Spoiled(Leaving):
        def step(self, actions):
            result, place = list(super().step(actions)), int(what == "reward")
            result[place] = {agent: value * np.nan for agent, value in result[place].items()}
            return tuple(result)

    told = pytest.warns(UserWarning, match=f"{what}, first seen at step {step} ")
    with told, nbviz.Run(show=False) as run:
        play_parallel(run.watch(Spoiled()), lambda observation: 1, 0)


def test_the_parts_of_the_movers_observation_are_named():
    replay = nbviz.play(lambda _: 4, tictactoe_v3.env(), seed=0, max_steps=1)
    names = replay.data.env.observation_names
    after = dict(zip(names, replay.episodes[0].observations[1], strict=True))
    assert [after[f"action_mask[{cell}]"] for cell in range(9)] == [1, 1, 1, 1, 0, 1, 1, 1, 1]
    assert [name for name in after if after[name] and name[0] == "o"] == ["observation[9]"]


@pytest.mark.filterwarnings("ignore:The system font")
def test_an_env_whose_simulator_holds_the_render_mode_replays():
    evaluator = nbviz.Evaluator(lambda observation: 1, episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        env = pettingzoo.make("parallel", "sisl/pursuit", max_cycles=2, n_pursuers=2)
        play_parallel(run.watch(env), lambda observation: 1, 0)
    assert nbviz.replay(run).episodes[0].clip.frames == 3
    assert env.unwrapped.env.render_mode is None


@pytest.mark.parametrize("turns", [False, True])
def test_an_agents_info_counts_once_for_each_of_its_actions_and_to_its_last(turns):
    class Costly(Leaving):
        def reset(self, seed=None, options=None):
            return super().reset()[0], self.each({"cost": 100})

        def step(self, actions):
            *result, infos = super().step(actions)
            own = {a: {"cost": self.time, "success": result[2][a]} for a in infos}
            return *result, own

    env, loop = (parallel_to_aec(Costly()), play_turns) if turns else (Costly(), play_parallel)
    evaluator, info = nbviz.Evaluator(by_position, episodes=2), {"*/cost": "sum", "*/succ*": "last"}
    with nbviz.Run(evaluator=evaluator, info=info, show=False) as run:
        env = run.watch(env)
        for seed in (0, 1):
            loop(env, by_position, seed)
    expected = {"early/cost": 1 + 2, "late/cost": 1 + 2 + 3 + 4, "early/success": 1}
    for name, value in expected.items():
        assert logged(run.history, f"episode/{name}") == [value] * 2
        assert logged(run.history, f"eval/{name}") == [value] * 2


def test_the_observations_of_agents_who_stay_are_kept_after_one_has_left():
    replay = nbviz.play(by_position, Leaving())
    expected = [[0, 0], [1, 1], [np.nan, 2], [np.nan, 3], [np.nan, 4]]
    np.testing.assert_array_equal(replay.episodes[0].observations, expected)
    assert replay.data.env.observation_names == ["early", "late"]


def test_agents_who_take_turns_and_see_unlike_things_each_have_their_columns():
    env = simple_speaker_listener_v4.env(max_cycles=1)
    [episode] = nbviz.play(lambda observation: 0, env, seed=0).episodes
    env.reset(seed=0)
    listener, speaker = episode.observations[:2, :11], episode.observations[:2, 11:]
    np.testing.assert_array_equal(speaker, [env.observe("speaker_0"), [np.nan] * 3])
    np.testing.assert_array_equal(listener, [[np.nan] * 11, env.observe("listener_0")])


def test_a_loop_that_keeps_cutting_episodes_short_is_told():
    with pytest.warns(UserWarning, match="reset before the env"), nbviz.Run(show=False) as run:
        env = run.watch(Leaving())
        for _ in range(30):
            env.reset()
            env.step({"early": 0, "late": 0})
    assert run.history.episodes.empty
