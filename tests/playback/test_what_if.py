"""Branches, against plain loops that take the same actions."""

import gc
import pickle
import random
import shutil
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from support.kept import draw_without_opengl
from support.stamp import MARKUP, Blind, Stamp, cycling, page_data, read_stamp

import nbviz
from nbviz.display import clips

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def by_hand(env, seed, first, policy, options=None, cap=10_000):
    """Actions, rewards and observations of a loop that takes ``first``, and then the policy's."""
    observation, _ = env.reset(seed=seed, options=options)
    actions, rewards, observations, over = [], [], [np.ravel(observation)], False
    while not over and len(actions) < cap:
        chosen = policy(observation)
        chosen = chosen.action if isinstance(chosen, nbviz.Decision) else chosen
        actions.append(first[len(actions)] if len(actions) < len(first) else chosen)
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        rewards.append(float(reward))
        observations.append(np.ravel(observation))
        over = terminated or truncated
    return actions, rewards, observations


def assert_equal(branch, actions, rewards, observations):
    np.testing.assert_array_equal(branch.actions, actions)
    assert branch.rewards.tolist() == rewards
    assert branch.episode_return == pytest.approx(sum(rewards))
    if branch.observations is not None:
        np.testing.assert_array_equal(branch.observations, observations)


def leaning(observation):
    return int(observation[2] > 0)


def lake(**arguments):
    return gym.make("FrozenLake-v1", render_mode="ansi", **arguments)


def test_cartpole_has_a_branch_for_each_action_and_no_word_of_samples():
    played = nbviz.play(leaning, "CartPole-v1", seed=3, frame_skip=20)
    original = played.episodes[0]
    branches = played.what_if(10)
    assert len(branches.episodes) == 3
    assert branches.episodes[0].actions.tolist() == original.actions.tolist()
    for action, branch in enumerate(branches.episodes[1:]):
        first = [*original.actions[:10], action]
        assert_equal(branch, *by_hand(gym.make("CartPole-v1"), 3, first, leaning))
        assert branch.clip.stride == 20
    assert len({len(branch) for branch in branches.episodes[1:]}) == 2
    assert "sample" not in repr(branches)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A run with a checkpoint at step 0, 600 and 1,200, and the table at each evaluation."""
    agent, tables = nbviz.agents.QLearning(lake(), seed=3), {}

    class Tables(nbviz.Callback):
        def on_play_end(self, context):
            tables[context.train.step] = agent.q.copy()

    folder = tmp_path_factory.mktemp("lake")
    agent.q += np.random.default_rng(0).uniform(0, 0.1, agent.q.shape)
    callbacks = [Tables(), nbviz.save.Every(agent, 2)]
    options = {"eval_every_steps": 300, "eval_episodes": 4, "directory": folder, "show": False}
    run = nbviz.train(agent, total_steps=1_200, callbacks=callbacks, **options)
    return run, agent, tables, folder


def greedy(table):
    return lambda state: int(table[state].argmax())


@settings(max_examples=12)
@given(st.sampled_from([0, 600, 1_200]), st.integers(0, 3), st.floats(0, 0.99), st.integers(0, 3))
def test_a_past_evaluation_follows_its_checkpoint_on_a_slippery_lake(
    learned, trained, number, share, action
):
    run, agent, tables, _ = learned
    table = run.history.evaluation_episodes
    shown = nbviz.replay(table[(table.step == trained) & (table.episode == number)])
    [original] = shown.episodes
    step = int(share * len(original))
    branches = shown.what_if(step, action)
    first = [*original.actions[:step], action]
    actions, rewards, states = by_hand(lake(), number, first, greedy(tables[trained]))
    assert_equal(branches.episodes[1], actions, rewards, states)
    row = branches.table.iloc[1]
    assert row.predicted == pytest.approx(tables[trained][states[step][0], action])
    assert row.discounted_return == pytest.approx(sum(rewards) * 0.98 ** (len(rewards) - step - 1))
    assert f"checkpoint of step {trained:,}" in repr(branches)
    assert "one sample" in " ".join(page_data(branches)["branches"]["notes"])
    np.testing.assert_array_equal(agent.q, tables[1_200])


def test_with_no_checkpoint_it_says_that_it_took_the_current_weights(learned):
    run, _, tables, _ = learned
    shown = nbviz.replay(run, at=300)
    with pytest.warns(UserWarning, match="Step 300 .* no checkpoint.* current weights.* differ"):
        branches = shown.what_if(0, "up")
    seed = shown.episodes[0].seed
    assert_equal(branches.episodes[1], *by_hand(lake(), seed, [3], greedy(tables[1_200])))


def test_a_folder_needs_a_policy_and_plays_it_as_it_is(learned):
    shown = nbviz.replay(learned[3], at=600)
    with pytest.raises(ValueError, match="policy="):
        shown.what_if(0)
    branches = shown.what_if(1, 2, policy=lambda state: 1)
    first = [shown.episodes[0].actions[0], 2]
    assert_equal(branches.episodes[1], *by_hand(lake(), shown.episodes[0].seed, first, lambda _: 1))
    assert "policy that was passed" in repr(branches)


def test_a_kept_training_episode_goes_on_with_the_current_weights(learned):
    run, _, tables, _ = learned
    shown = nbviz.replay(run, training=True, at=500)
    [original] = shown.episodes
    step = len(original) - 1
    with pytest.warns(UserWarning, match="current weights"):
        branches = shown.what_if(step).episodes[1:]
    assert branches[original.actions[step]].rewards.tolist() == original.rewards.tolist()
    for action, branch in enumerate(branches):
        assert branch.actions[: step + 1].tolist() == [*original.actions[:step], action]
        states = branch.observations[step + 1 : -1, 0].astype(int)
        assert branch.actions[step + 1 :].tolist() == tables[1_200][states].argmax(1).tolist()


def test_a_resumed_run_has_the_checkpoints_from_before(learned, tmp_path):
    folder = shutil.copytree(learned[3], tmp_path / "run")
    agent = nbviz.agents.QLearning(lake(), seed=3)
    options = {"callbacks": [nbviz.save.Every(agent, 2)], "eval_episodes": 4, "show": False}
    run = nbviz.train(agent, total_steps=1_210, directory=folder, resume=True, **options)
    shown = nbviz.replay(run, at=600)
    expected = by_hand(lake(), shown.episodes[0].seed, [1], greedy(learned[2][600]))
    assert_equal(shown.what_if(0, 1).episodes[1], *expected)
    next(folder.glob("checkpoints/step_*0600_*")).write_text("damaged")
    with pytest.warns(UserWarning, match="cannot be loaded.*damaged.*current weights"):
        shown.what_if(0, 1)


def test_a_released_folder_can_be_branched():
    shown = nbviz.replay(Path(__file__).parents[1] / "storage/release-0.2.0", at=0)
    [original] = shown.episodes
    same = iter(original.actions.tolist())
    branch = shown.what_if(0, original.actions[0], policy=lambda _: next(same)).episodes[1]
    assert branch.rewards.tolist() == original.rewards.tolist()


@pytest.mark.parametrize(
    ("env", "is_sample"),
    [
        (lambda: lake(is_slippery=False), False),
        (lambda: gym.wrappers.StickyAction(lake(is_slippery=False), 0.5), True),
        (lambda: gym.wrappers.TransformAction(Blind(), lambda _: np.random.randint(3), None), True),
        (lambda: nbviz.teach.Grid(["S..G"]), False),
        (lambda: nbviz.teach.Grid(["S..G"], slip=0.01), True),
    ],
)
def test_only_a_stochastic_env_gives_one_sample(env, is_sample):
    played = nbviz.play(lambda _: 2, env, seed=0, max_steps=6, frame_skip=9)
    assert ("one sample" in repr(played.what_if(1, 0))) == is_sample


def test_an_atari_game_under_a_models_wrappers():
    from stable_baselines3 import DQN
    from stable_baselines3.common.atari_wrappers import AtariWrapper
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

    def game():
        env = gym.make("ale_py:ALE/Asterix-v5", frameskip=1)  # With sticky actions.
        return AtariWrapper(Monitor(env), screen_size=36)

    model = DQN("CnnPolicy", VecFrameStack(DummyVecEnv([game]), 2), buffer_size=1, seed=0)
    played = nbviz.play(model, seed=5, max_steps=60, frame_skip=30)
    branches = played.what_if(7, "DOWN")
    branch, first = branches.episodes[1], [*played.episodes[0].actions[:7], 4]

    env, stack, q_values = game(), [np.zeros((36, 36), np.uint8)], []

    def stacking(observation):
        stack.append(observation[..., 0])
        inputs = model.policy.obs_to_tensor(np.stack(stack[-2:]))[0]
        q_values.append(model.q_net(inputs).detach().numpy()[0])
        return int(q_values[-1].argmax())

    actions, clipped, _ = by_hand(env, 5, first, stacking, cap=60)
    assert branch.actions.tolist() == actions
    np.testing.assert_allclose(branch.q_values, q_values, atol=1e-6)
    assert branch.episode_return == sum(env.get_wrapper_attr("rewards")) > sum(clipped) > 0
    assert branches.table.predicted[1] == pytest.approx(q_values[7][4], abs=1e-6)
    assert "one sample" in repr(branches)
    assert "units of ClipRewardEnv" in page_data(branches)["branches"]["prediction"]


@pytest.fixture
def hopper(monkeypatch):
    draw_without_opengl(monkeypatch)
    return lambda: gym.make("Hopper-v5", max_episode_steps=15)


def test_hopper_under_vec_normalize_has_its_checkpoints_statistics(hopper, tmp_path):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def make():
        env = VecNormalize(DummyVecEnv([hopper]))
        return PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0)

    model = make()
    every = nbviz.save.Every(model, directory=tmp_path)
    options = {"eval_every_steps": 48, "eval_episodes": 1, "show": False}
    run = nbviz.train(model, total_steps=96, callbacks=[every], **options)
    weights = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    mean = model.get_env().obs_rms.mean.copy()
    shown = nbviz.replay(run, at=48, frame_skip=99)
    branches = shown.what_if(4, [0.5, -1, 1])

    then = make()
    nbviz.save.restore(then, every.saved[1])

    def policy(observation):
        return then.predict(then.get_env().normalize_obs(observation), deterministic=True)[0]

    first = [*shown.episodes[0].actions[:4], np.float32([0.5, -1, 1])]
    actions, rewards, observations = by_hand(hopper(), 0, first, policy)
    assert_equal(branches.episodes[1], actions, rewards, observations)
    following = then.policy.obs_to_tensor(then.get_env().normalize_obs(observations[5]))[0]
    value = then.policy.predict_values(following).item() * then.get_env().ret_rms.var ** 0.5
    assert branches.table.predicted[1] == pytest.approx(rewards[4] + 0.99 * value, rel=1e-4)
    assert torch.equal(torch.nn.utils.parameters_to_vector(model.policy.parameters()), weights)
    np.testing.assert_array_equal(model.get_env().obs_rms.mean, mean)
    assert not np.array_equal(then.get_env().obs_rms.mean, mean)
    assert "sample" not in repr(branches)
    assert "cut off" in repr(branches)


def test_current_weights_get_the_current_statistics_of_normalize_observation(hopper):
    def policy(observation):
        return np.tanh(observation[:3]).astype(np.float32)

    def frozen():
        env = gym.wrappers.NormalizeObservation(hopper())
        env.obs_rms, env.update_running_mean = training.obs_rms, False
        return env

    training = gym.wrappers.NormalizeObservation(hopper())
    with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=1, every_steps=6), show=False) as run:
        env = run.watch(training)
        env.reset(seed=0)
        for _ in range(15):
            env.step(np.float32([0.1, 0.2, 0.3]))
    shown = nbviz.replay(run, at=[6, 15], frame_skip=99)
    with pytest.warns(UserWarning, match="current weights"):
        earlier = shown.what_if(3, np.zeros(3))
    with pytest.warns(UserWarning, match="current weights"):
        trained = nbviz.replay(run, training=True, frame_skip=99).what_if(3, np.zeros(3))
    for branches in (
        earlier,
        trained,
        trained.what_if(3, np.zeros(3), episode=1),
        shown.what_if(3, np.zeros(3), episode=-1),
    ):
        first = [*branches.episodes[0].actions[:3], np.zeros(3, np.float32)]
        assert_equal(branches.episodes[1], *by_hand(frozen(), 0, first, policy))
    with pytest.raises(ValueError, match="NormalizeObservation, which this env lacks"):
        nbviz.replay(run, hopper, at=15, frame_skip=99).what_if(0, np.zeros(3))


def test_a_function_gets_the_checkpoint_of_the_network_that_it_calls(tmp_path):
    import torch

    network = torch.nn.Linear(1, 3)

    def prefer(action):
        network.load_state_dict({"weight": torch.zeros(3, 1), "bias": torch.eye(3)[action]})

    prefer(1)
    evaluator = nbviz.Evaluator(lambda _: network(torch.ones(1)).argmax(), Blind(3), episodes=1)
    written = []
    savers = [nbviz.save.Every(network), nbviz.save.Every(lambda p: written.append(p.touch()))]
    with nbviz.Run(savers, evaluator=evaluator, directory=tmp_path, show=False) as run:
        prefer(2)
        run.advance(1)
    assert nbviz.replay(run, at=0).what_if(1, 0).episodes[1].actions.tolist() == [1, 0, 1]
    assert (network.bias.tolist(), len(written)) == ([0, 0, 1], 2)


class Remembering:
    """Acts on the sum of all that it has seen."""

    def reset(self):
        self.total = 0

    def __call__(self, observation):
        self.total += int(observation.sum())
        return self.total % 3


def test_a_policy_with_a_memory_sees_the_prefix_and_a_branch_can_be_branched():
    policy = Remembering()
    played = nbviz.play(policy, Stamp(12), seed=0, draw=lambda axes, one: axes.plot(one.rewards))
    total = policy.total
    once = played.what_if(4, 2)
    twice = once.what_if(8, 0, episode=1)
    for branches, step, action in ((once, 4, 2), (twice, 8, 0)):
        original, branch = branches.episodes
        fresh = Remembering()
        fresh.reset()
        assert_equal(branch, *by_hand(Stamp(12), 0, [*original.actions[:step], action], fresh))
        stamps = [read_stamp(frame) for frame in clips.pictures(branch.clip)]
        assert stamps == [tuple(row) for row in branch.observations]
    assert twice.episodes[0].actions.tolist() == once.episodes[1].actions.tolist()
    assert all(one["drawing"] for one in page_data(twice)["episodes"].values())
    assert policy.total == total


def test_a_recurrent_model_goes_on_from_its_state():
    from sb3_contrib import RecurrentPPO

    model = RecurrentPPO("MlpLstmPolicy", Blind(8), seed=0, policy_kwargs={"lstm_hidden_size": 4})
    played = nbviz.play(model, seed=0)
    same = played.what_if(5, played.episodes[0].actions[5]).episodes[1]
    np.testing.assert_array_equal(same.values, played.episodes[0].values)


class Walking(Blind):
    """Each reset moves on through its data, and only the last reward tells. It may forbid 2."""

    day = 0

    def reset(self, *, seed=None, options=None):
        self.day += 1
        self.bonus = (options or {}).get("bonus", 0)
        return super().reset()

    def step(self, action):
        assert self.action_masks()[action]
        observation, reward, ended, *rest = super().step(action)
        return observation, reward + self.bonus + 100 * self.day * ended, ended, *rest

    def action_masks(self):
        return np.array([True, True, self.t != 1])


def test_scenarios_masks_limits_and_sets_on_an_env_with_a_memory():
    evaluators = {
        "short": nbviz.Evaluator(lambda _: 0, Walking(9), episodes=1, max_steps=4),
        "test": nbviz.Evaluator(lambda _: 0, Walking(3), scenarios=[{"bonus": 1}, {"bonus": 5}]),
    }
    with nbviz.Run(evaluator=evaluators, show=False, baseline={"ones": lambda _: 1}) as run:
        pass
    assert len(nbviz.replay(run).what_if(0, 1).episodes[1]) == 4
    shown = nbviz.replay(run.history.evaluation_sets["test"], episodes=[1])
    branches = shown.what_if(1)
    assert [one.rewards.tolist() for one in branches.episodes[1:]] == [[5, 6, 207], [5, 16, 207]]
    with pytest.raises(ValueError, match=r"mask forbids.*\[0, 1\]"):
        shown.what_if(1, 2)


def test_an_env_that_does_not_repeat_gives_an_error_even_where_the_prefix_does():
    env = Walking(3)
    episodes = nbviz.play(lambda _: 0, env, seed=0).episodes
    with pytest.raises(ValueError, match=r"does not repeat.*step 2 was 102, and is now 202"):
        nbviz.Replay(episodes, env).what_if(0, 1)  # Its day is now another.


class Doors(gym.Env):
    """A generator that no seed resets hides the prize, which only the frame shows."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    render_mode = "ansi"
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(4)

    def __init__(self):
        self.generator = random.Random(5)

    def reset(self, seed=None):
        self.prize = self.generator.randrange(1, 4)
        return 0, {}

    def step(self, action):
        return 0, float(action == self.prize), True, False, {}

    def render(self):
        return str(self.prize)


@pytest.mark.parametrize("kind", ["env", "factory", "evaluation"])
def test_what_a_failed_episode_never_saw_is_the_same_in_its_frames_and_branches(kind):
    generator = random.Random(5)
    prizes = [generator.randrange(1, 4) for _ in range(4)]
    assert len(set(prizes)) > 1
    env = Doors()
    if kind == "evaluation":
        shown = nbviz.replay(nbviz.Evaluator(lambda _: 0, env, episodes=4).evaluate())
    else:
        shown = nbviz.play(lambda _: 0, env if kind == "env" else Doors, episodes=4)
    env.reset()  # The user goes on with it.
    state = env.generator.getstate()
    for index, prize in enumerate(prizes):
        assert shown.episodes[index].clip.texts[0] == str(prize)
        branches = shown.what_if(0, episode=index).episodes[1:]
        assert [one.episode_return for one in branches] == [door == prize for door in range(4)]
    assert env.generator.getstate() == state


def test_a_policy_that_reads_its_env_reads_the_branchs():
    env = Blind(5)
    played = nbviz.play(lambda _: env.total % 3, env, seed=0)
    assert played.what_if(1, 1).episodes[1].actions.tolist() == [0, 1, 1, 2, 1]
    assert (env.t, env.total) == (5, 0)


def test_a_policy_of_whole_batches_and_an_envs_own_score():
    envs = gym.vector.SyncVectorEnv([lambda: Blind(4)] * 2)
    options = {"episodes": 2, "batched": True, "episode_return": "double"}
    evaluation = nbviz.Evaluator(lambda rows: rows[:, 1] % 3, envs, **options).evaluate()
    branch = nbviz.replay(evaluation).what_if(0, 1, episode=1).episodes[1]
    assert (branch.actions.tolist(), branch.episode_return) == ([1, 1, 2, 1, 2], 10)


def test_a_turn_of_a_game_has_a_branch_for_each_legal_move():
    from pettingzoo.classic import tictactoe_v3

    def first_free(observation):
        return int(observation["action_mask"].argmax())

    branches = nbviz.play(first_free, tictactoe_v3.env(), seed=0, frame_skip=99, frame_size=16)
    moves = [one.actions[6] for one in branches.what_if(6).episodes[1:]]
    assert moves == [{"player_1": cell} for cell in (6, 7, 8)]


def test_training_and_its_random_numbers_go_on_as_if_nothing_was_asked():
    def trained(asks):
        class Ask(nbviz.Callback):
            def on_train_iteration_end(self, context):
                if asks and context.train.iteration % 10 == 0:
                    shown = nbviz.replay(context.history, at=0)
                    shown.what_if(0, policy=lambda state: random.randrange(4))
                    shown.what_if(1, 2, policy=agent)

        random.seed(0)
        np.random.seed(0)
        agent = nbviz.agents.QLearning(lake(), seed=0)
        run = nbviz.train(agent, total_steps=200, callbacks=[Ask()], eval_episodes=1, show=False)
        lengths = run.history.episodes.length.tolist()
        return lengths, agent.q.tolist(), agent.env.np_random.random(), random.random()

    assert trained(asks=True) == trained(asks=False)


def test_a_history_keeps_no_policy_alive_and_a_replay_does():
    run = nbviz.train(nbviz.agents.QLearning(lake()), total_steps=10, eval_episodes=1, show=False)
    history, shown = run.history, nbviz.replay(run, at=10)
    del run
    gc.collect()
    assert len(shown.what_if(0).episodes) == 5
    copied = pickle.loads(pickle.dumps(shown.episodes))
    with pytest.raises(ValueError, match="policy="):
        nbviz.Replay(copied, lake).what_if(0)
    with pytest.raises(ValueError, match=r"Replay\(episodes, env\)"):
        nbviz.Replay(copied).what_if(0, policy=lambda _: 0)

    agent = nbviz.agents.QLearning(lake())
    history = nbviz.train(agent, total_steps=10, eval_episodes=1, show=False).history
    alive = weakref.ref(agent)
    del agent
    gc.collect()
    assert alive() is None
    with pytest.raises(ValueError, match="policy="):
        nbviz.replay(history).what_if(0)


class Steered(Blind):
    def __init__(self, space):
        super().__init__(3)
        self.action_space = space

    def step(self, action):
        return super().step(0)


BOX = spaces.Box(-1, 1, (2,))
PARTS = spaces.Dict(gear=spaces.Discrete(2), turn=BOX)


@pytest.mark.parametrize(
    ("space", "arguments", "words"),
    [
        (spaces.Discrete(3), {"step": 3}, "from 0 to 2"),
        (spaces.Discrete(3), {"step": -1}, "0 or more"),
        (spaces.Discrete(3), {"step": "1"}, "whole number"),
        (spaces.Discrete(3), {"episode": 1}, "has 1 episode"),
        (spaces.Discrete(3), {"action": 3}, r"no action of Discrete\(3\)"),
        (spaces.Discrete(3), {"action": 0.5}, "no action of"),
        (spaces.Discrete(3), {"action": "jump"}, "name of none"),
        (spaces.Discrete(3), {"policy": "CartPole-v1"}, "The policy is"),
        (spaces.Discrete(33), {}, "limit is 32"),
        (BOX, {}, "not discrete"),
        (BOX, {"action": [0, 2]}, "no action of Box"),
        (BOX, {"action": [0]}, "no action of Box"),
        (BOX, {"action": [0, np.nan]}, "no action of Box"),
        (spaces.MultiDiscrete([2, 2]), {"action": [0, 0.5]}, "no action of"),
        (PARTS, {"action": {"brake": 1}}, "some of the keys"),
    ],
)
def test_bad_arguments_name_the_cause(space, arguments, words):
    space.seed(0)
    action = space.sample()
    played = nbviz.play(lambda _: action, Steered(space), seed=0)
    with pytest.raises((TypeError, ValueError), match=words):
        played.what_if(**{"step": 0} | arguments)


def test_a_part_that_is_not_given_stays_as_it_was():
    played = nbviz.play(lambda _: {"gear": 0, "turn": np.float32([0.5, 0])}, Steered(PARTS), seed=0)
    action = played.what_if(1, {"gear": 1}).episodes[1].actions[1]
    assert (action["gear"], action["turn"].tolist()) == (1, [0.5, 0])


def test_the_table_sets_each_prediction_against_the_return_from_that_step():
    played = nbviz.play(cycling, Blind(4), seed=0, gamma=0.5, action_names=["a", MARKUP, "c"])
    assert played.what_if(2).table.to_numpy().tolist() == [
        ["c", 0.25, 22 + 0.5 * 3, 36, 4, True],
        ["a", 2, 2 + 0.5 * 3, 16, 4, True],
        [MARKUP, -1.5, 12 + 0.5 * 3, 26, 4, True],
        ["c", 0.25, 22 + 0.5 * 3, 36, 4, True],
    ]
