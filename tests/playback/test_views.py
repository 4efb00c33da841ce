"""What the policy was given, and what its action depended on."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common import vec_env
from support.stamp import Stamp, cycling, page_data
from torch import nn

import nbviz
from nbviz.display import clips

SIDE = 40


class Fading(gym.Env):
    """It renders nothing. At step t, each pixel of its image is 20 * (t + 1)."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, shape=(SIDE, SIDE, 1)):
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        self.t = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.t += 1
        image = np.full(self.observation_space.shape, 20 * (self.t + 1), np.uint8)
        return image, 0.0, self.t == 5, False, {}


def views_of(replay):
    return replay.episodes[0].views


def frames_of(replay, title):
    [clip] = [clip for name, clip in views_of(replay).clips.items() if name.startswith(title)]
    return list(clips.pictures(clip))


def quarters(frame):
    height, width, _ = frame.shape
    return [round(frame[height * y // 4, width * x // 4, 1] / 20) for y in (1, 3) for x in (1, 3)]


def shares(policy, env, **options):
    replay = nbviz.play(policy, env, seed=0, max_steps=6, views="saliency", **options)
    return views_of(replay).saliency.rows


def evaluated(policy, env, **options):
    with nbviz.Run(
        evaluator=nbviz.Evaluator(policy, env, episodes=1), show=False, **options
    ) as run:
        return run


@pytest.mark.parametrize("shape", [(SIDE, SIDE), (SIDE, SIDE, 3), (3, SIDE, SIDE), (1, SIDE, SIDE)])
def test_an_env_that_renders_nothing_is_filmed_through_its_observations(shape):
    run = evaluated(lambda _: 0, Fading(shape))
    for replay in (nbviz.play(lambda _: 0, Fading(shape)), nbviz.replay(run)):
        frames = clips.pictures(replay.episodes[0].clip)
        assert [quarters(frame) for frame in frames] == [[t] * 4 for t in range(1, 7)]


def test_a_frame_stack_is_shown_oldest_first():
    env = gym.wrappers.FrameStackObservation(Fading((SIDE, SIDE)), 4)
    for replay in (
        nbviz.play(lambda _: 0, env, views=["observation"]),
        nbviz.replay(evaluated(lambda _: 0, env), views=["observation"]),
    ):
        frames = frames_of(replay, "Observation · 4×40×40")
        assert [quarters(frames[step]) for step in (1, 5)] == [[1, 1, 1, 2], [3, 4, 5, 6]]


def test_stable_baselines3s_own_stack_is_shown_in_a_play_and_from_a_folder(tmp_path):
    stacked = vec_env.VecFrameStack(vec_env.DummyVecEnv([Fading]), 4)
    model = PPO("CnnPolicy", stacked, n_steps=8, batch_size=8, seed=0)
    evaluated(model, Fading(), directory=tmp_path)
    played = nbviz.play(model, views=["observation", "saliency"])
    for replay in (played, nbviz.replay(tmp_path, Fading, views="observation")):
        frames = frames_of(replay, "Observation")
        assert [quarters(frames[step]) for step in (1, 5)] == [[0, 0, 1, 2], [3, 4, 5, 6]]
    assert len(frames_of(played, "Saliency · input gradient")) == 6


def test_a_replay_stacks_features_as_stable_baselines3_does():
    model = PPO("MlpPolicy", vec_env.VecFrameStack(vec_env.DummyVecEnv([Stamp]), 3), seed=0)
    replayed = nbviz.replay(evaluated(model, Stamp(4)), views="observation")
    played = nbviz.play(model, Stamp(4), seed=0, views="observation")
    for replay in (played, replayed):
        assert views_of(replay).inputs.rows[[1, 4], ::2].tolist() == [[0, 0, 1], [2, 3, 4]]


def test_each_agents_view_stays_on_the_cursor_and_is_blank_between_its_turns():
    from pettingzoo.classic.connect_four import connect_four

    replay = nbviz.play(lambda _: 0, connect_four.env(), max_steps=6, views="observation")

    def discs(frame):
        height, width, _ = frame.shape
        rows = frame[height // 12 :: height // 6, width // 30, 1]  # The left column of a plane.
        return None if abs(rows - 128.0).max() < 20 else int((rows > 200).sum())

    first, second = ([*map(discs, frames_of(replay, f"player_{n}"))] for n in (0, 1))
    assert first == [0, None, 1, None, 2, None, 3]
    assert second == [None, 0, None, 1, None, 2, None]
    names, rows = views_of(replay).inputs
    mask = rows[:4, names.index("player_1/action_mask[0]")]
    assert np.array_equal(mask, [np.nan, 1, np.nan, 1], equal_nan=True)


def test_normalised_features_are_shown_as_the_model_gets_them():
    venv = vec_env.VecNormalize(vec_env.DummyVecEnv([Stamp]))
    venv.obs_rms.mean[:], venv.obs_rms.var[:] = 1, 4
    replay = nbviz.play(PPO("MlpPolicy", venv, seed=0), seed=0, max_steps=3, views="observation")
    assert views_of(replay).inputs.rows[:, 0] == pytest.approx([-0.5, 0, 0.5, 1])
    plain = nbviz.play(cycling, Stamp(3), views="observation")
    assert page_data(plain)["episodes"]["0/0"]["inputs"] is None


def test_a_replay_does_not_pass_raw_observations_off_as_normalised_ones(tmp_path):
    model = PPO("MlpPolicy", vec_env.VecNormalize(vec_env.DummyVecEnv([Stamp])), seed=0)
    evaluated(model, Stamp(3), directory=tmp_path)
    data = page_data(nbviz.replay(tmp_path, Stamp(3), views="observation"))
    assert data["inputsTitle"] == "Before VecNormalize"
    assert "from before VecNormalize" in data["notes"][0]
    assert page_data(nbviz.replay(tmp_path, Stamp(3)))["notes"] == []


def test_the_player_says_where_values_and_returns_are_in_different_units():
    def notes(policy, env):
        both = nbviz.play(policy, env, seed=0), nbviz.replay(evaluated(policy, env))
        return [" ".join(page_data(one)["episodes"]["0/0"]["notes"]) for one in both]

    monitored = gym.wrappers.RecordEpisodeStatistics(Stamp(3))
    clipped = gym.wrappers.ClipReward(monitored, -1, 1)
    assert all("from inside ClipReward." in note for note in notes(cycling, clipped))
    assert notes(cycling, monitored) == notes(lambda _: 0, clipped) == ["", ""]


def test_minigrids_mission_is_always_shown():
    pytest.importorskip("minigrid")
    run = evaluated(lambda _: 0, gym.make("MiniGrid-Empty-5x5-v0", max_steps=2))
    assert (
        views_of(nbviz.replay(run)).clips["mission"].texts == ["get to the green goal square"] * 3
    )


class Patch(nn.Module):
    """Reads rows 4 to 9 and columns 26 to 33, and counts its calls."""

    def __init__(self):
        super().__init__()
        self.head, self.calls = nn.Linear(48, 2), 0
        self.head.weight.data = torch.stack([torch.ones(48), -torch.ones(48)])

    def forward(self, images):
        self.calls += 1
        return self.head(images[:, 4:10, 26:34].flatten(1))


def test_saliency_lights_the_patch_that_a_module_reads_and_leaves_the_module_as_it_was():
    module = Patch()
    module.head.bias.grad = torch.ones(2)
    before = copy.deepcopy(module.state_dict())
    replay = nbviz.play(module, Fading(), views=["saliency"])
    for frame in frames_of(replay, "Saliency · input gradient")[:-1]:
        glow = frame[..., 0].astype(int) - frame[..., 2] > 100
        rows, columns = np.array(np.nonzero(glow)) * SIDE / len(frame)
        edges = [rows.min(), rows.max(), columns.min(), columns.max()]
        assert edges == pytest.approx([4, 10, 26, 34], abs=1.3)
    assert (module.calls, module.head.weight.grad, module.training) == (5, None, True)
    assert module.head.bias.grad.tolist() == [1, 1]
    assert all(value.equal(before[name]) for name, value in module.state_dict().items())


def test_shares_are_gradients_times_the_spread_of_each_feature():
    module = nn.Linear(2, 3)
    module.weight.data, module.bias.data = (
        torch.tensor([[0.0, 0], [0, 0], [1, 3]]),
        torch.arange(3.0),
    )
    # It always takes action 2, so the second feature moves twice as far as the first.
    assert shares(module, Stamp()) == pytest.approx(np.tile([1 / 7, 6 / 7], (6, 1)))


@pytest.mark.parametrize(
    ("make", "env"),
    [
        (lambda env: nbviz.agents.DQN(env, seed=0), "CartPole-v1"),
        (lambda env: nbviz.agents.PPO(env, seed=0), "CartPole-v1"),
        (lambda env: nbviz.agents.PPO(env, seed=0), "Pendulum-v1"),
        (lambda env: PPO("MlpPolicy", env, seed=0), "CartPole-v1"),
        (lambda env: DQN("MlpPolicy", env, seed=0, buffer_size=9), "CartPole-v1"),
        (lambda env: SAC("MlpPolicy", env, seed=0, buffer_size=9), "Pendulum-v1"),
    ],
)
def test_saliency_marks_the_one_feature_that_an_agent_reads(make, env):
    agent = make(env)
    network = getattr(agent, "network", None) or agent.policy
    width = agent.env.observation_space.shape[0]
    for weight in network.parameters():
        if weight.ndim == 2 and weight.shape[1] == width:
            weight.data *= torch.eye(width)[2]
    assert shares(agent, None, frame_skip=9) == pytest.approx(np.tile(np.eye(width)[2], (6, 1)))
    assert all(weight.grad is None for weight in network.parameters())


def test_discrete_features_are_tried_with_their_other_values():
    agent = nbviz.agents.QLearning("Blackjack-v1")
    agent.q[..., 0] = np.arange(11)[:, None]  # The dealer's card alone.
    replay = nbviz.play(agent, seed=0, views="saliency")
    assert views_of(replay).saliency.rows.tolist() == [[0, 1, 0]]
    assert views_of(replay).method == "trying other values"


def test_a_network_with_no_gradient_costs_only_the_saliency():
    class Detached(Patch):
        def forward(self, images):
            return super().forward(images).detach()

    with pytest.warns(UserWarning, match="no gradient leads"):
        replay = nbviz.play(Detached(), Fading(), views=["saliency"])
    assert (len(replay.episodes[0]), views_of(replay).clips) == (5, {})


def test_views_that_cannot_be_given_are_refused_with_the_cure():
    with pytest.raises(TypeError, match="Pass the network itself"):
        nbviz.play(lambda _: pytest.fail("played"), Fading(), views="saliency")
    with pytest.raises(ValueError, match="'observation', 'saliency', not 'obs'"):
        nbviz.play(lambda _: 0, Fading(), views=["obs"])
    with pytest.raises(ValueError, match=r"nbviz\.play"):
        nbviz.replay(evaluated(lambda _: 0, Fading()), views=["saliency"])
