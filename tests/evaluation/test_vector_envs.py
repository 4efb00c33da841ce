import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from support.envs import Countdown

import nbviz
from nbviz import Decision, Evaluator
from nbviz.core.internal import internal


def lean(observation):
    return int(observation[2] > 0)


def poles(size, mode=AutoresetMode.NEXT_STEP, **kwargs):
    return SyncVectorEnv([lambda: gym.make("CartPole-v1", **kwargs)] * size, autoreset_mode=mode)


def countdowns(lengths, mode=AutoresetMode.NEXT_STEP, **kwargs):
    makers = [lambda n=n: Countdown((n,), **kwargs) for n in lengths]
    return SyncVectorEnv(makers, autoreset_mode=mode)


def assert_same_episodes(found, expected):
    assert [e.seed for e in found.episodes] == [e.seed for e in expected.episodes]
    for ours, theirs in zip(found.episodes, expected.episodes, strict=True):
        assert (ours.terminated, ours.truncated) == (theirs.terminated, theirs.truncated)
        np.testing.assert_array_equal(ours.actions, theirs.actions)
        np.testing.assert_array_equal(ours.rewards, theirs.rewards)
        np.testing.assert_array_equal(ours.observation_rows, theirs.observation_rows)


class Tensors(VectorEnv):
    """Sub-env i lasts i + 2 steps, and pays its action. Like a simulator, it reuses its buffer."""

    def __init__(self, size, mode=AutoresetMode.SAME_STEP):
        self.num_envs, self.metadata = size, {"autoreset_mode": mode}
        self.single_observation_space = gym.spaces.Box(0, np.inf, (1,))
        self.single_action_space = gym.spaces.Box(-5, 5, (1,))
        self.t, self.seeds = torch.zeros(size, 1), []

    def reset(self, *, seed=None, options=None):
        if options:
            self.t[options["reset_mask"]] = 0
        else:
            self.seeds.append(seed)
            self.t.zero_()
        return self.t, {}

    def step(self, actions):
        assert isinstance(actions, torch.Tensor)
        assert (actions.shape, actions.dtype) == ((self.num_envs, 1), torch.float32)
        self.t += 1
        over, final = self.t[:, 0] == torch.arange(self.num_envs) + 2, self.t.clone()
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            self.t[over] = 0
        return self.t, actions[:, 0], over, torch.zeros_like(over), {"final_obs": final}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_vector_env_plays_the_episodes_that_a_single_one_does(mode, size):
    found = Evaluator(lean, poles(size, mode), episodes=7, seed=5).evaluate()
    assert_same_episodes(found, Evaluator(lean, "CartPole-v1", episodes=7, seed=5).evaluate())


def test_sub_envs_in_other_processes_do_too():
    env = gym.make_vec("CartPole-v1", 2, vectorization_mode="async")
    try:
        found = Evaluator(lean, env, episodes=3).evaluate()
    finally:
        env.close()
    assert_same_episodes(found, Evaluator(lean, "CartPole-v1", episodes=3).evaluate())


@pytest.mark.parametrize("mode", AutoresetMode)
def test_short_episodes_are_not_favoured(mode):
    found = Evaluator(lambda _: 0, countdowns([1, 20], mode), episodes=5).evaluate()
    assert found.lengths.tolist() == [1, 20, 1, 20, 1]
    assert found.returns.tolist() == [1, 210, 1, 210, 1]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_cap_and_an_envs_own_score_hold_for_each_sub_env(mode):
    options = {"episodes": 2, "max_steps": 4, "episode_return": "score"}
    found = Evaluator(lambda _: 0, countdowns([2, 9], mode), **options).evaluate()
    assert found.returns.tolist() == [102, 104]
    assert [(e.terminated, e.truncated) for e in found.episodes] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("policy", "batched"),
    [
        (lambda batch: (batch[:, 2] > 0).astype(int), True),
        (lambda batch: [lean(row) for row in batch], True),
        (lambda either: (either[..., 2] > 0).astype(int), True),
        # On a batch of four this gives four valid actions, all wrong.
        (lambda single: (single[2] > 0).astype(int), False),
    ],
)
def test_a_function_may_take_one_observation_or_the_batch(policy, batched):
    found = Evaluator(policy, poles(4), episodes=6, batched=batched).evaluate()
    assert_same_episodes(found, Evaluator(lean, "CartPole-v1", episodes=6).evaluate())


def test_a_batch_of_decisions_gives_each_episode_its_own_reasons():
    def policy(batch):
        return Decision(np.zeros(2, int), q_values=[[1, 2], [3, 4]], value=batch[:, 0])

    evaluator = Evaluator(policy, countdowns([2, 3]), episodes=2, batched=True)
    first, second = evaluator.evaluate().episodes
    assert first.reasons["q_values"].tolist() == [[1, 2]] * 2
    assert second.reasons["value"].tolist() == [0, 1, 2]


def test_a_batch_of_another_size_is_refused():
    with pytest.raises(ValueError, match="a row for each of its 2 sub-envs"):
        Evaluator(lambda _: np.zeros(5), poles(2), batched=True).evaluate()


def test_a_function_that_fails_on_one_observation_is_told_of_batched():
    with pytest.raises(IndexError) as caught:
        Evaluator(lambda batch: batch[:, 2] > 0, poles(2)).evaluate()
    assert "batched=True" in caught.value.__notes__[0]


def test_a_policy_with_a_memory_follows_one_episode_at_a_time():
    class Alternating:
        def reset(self):
            self.calls = 0

        def __call__(self, observation):
            self.calls += 1
            return self.calls % 2

    found = Evaluator(Alternating(), poles(2), episodes=3).evaluate()
    assert_same_episodes(found, Evaluator(Alternating(), "CartPole-v1", episodes=3).evaluate())


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", ["module", "function"])
def test_a_torch_native_env_gets_tensors(mode, kind):
    net = torch.nn.Linear(1, 1)
    torch.nn.init.ones_(net.weight), torch.nn.init.ones_(net.bias)
    env, policy = Tensors(3, mode), net if kind == "module" else lambda batch: batch[:, :1] + 1
    found = Evaluator(policy, env, episodes=4, seed=10, batched=True).evaluate()
    assert found.returns.tolist() == [1 + 2, 1 + 2 + 3, 1 + 2 + 3 + 4, 1 + 2]
    assert found.episodes[1].observation_rows.ravel().tolist() == [0, 1, 2, 3]
    assert env.seeds == [10, 13]


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make_vec("CartPole-v1", 3),
        lambda: gym.wrappers.vector.ClipReward(poles(3), 0, 0.5),
    ],
)
def test_episodes_that_no_seed_repeats_say_so_after_loading(make, tmp_path):
    with nbviz.Run(evaluator=Evaluator(lean, make, episodes=2), directory=tmp_path, show=False):
        pass
    for episode in internal(nbviz.load(tmp_path)).played[0].episodes:
        assert episode.seed is None
        assert "vector env" in episode.why_no_frames
        assert len(episode.observation_rows) == len(episode) + 1 > 5


@pytest.mark.parametrize("mode", AutoresetMode)
def test_record_films_each_sub_env(mode):
    env = countdowns([2, 5], mode, render_mode="rgb_array")
    found = Evaluator(lambda _: 0, env, episodes=2, record=True).evaluate()
    assert [episode.clip.frames for episode in found.episodes] == [3, 6]
    assert [episode.why_no_frames for episode in found.episodes] == [None, None]


def test_hooks_come_episode_by_episode():
    seen = []

    class Listen(nbviz.Callback):
        def on_play_episode_begin(self, context):
            seen.append("(")

        def on_play_step_end(self, context, action, step_result):
            seen.append(f"{step_result.observation[0]:.0f}{'!' * step_result.terminated}")

        def on_play_episode_end(self, context):
            seen.append(")")

    evaluator = Evaluator(lambda _: 0, countdowns([3, 2]), episodes=3)
    with nbviz.Run([Listen()], evaluator=evaluator, show=False):
        pass
    assert "".join(seen) == "(123!)(12!)(123!)"


def test_an_sb3_model_keeps_a_frame_stack_for_each_sub_env():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack

    model = PPO("MlpPolicy", VecFrameStack(make_vec_env("CartPole-v1"), 3), seed=0)
    found = Evaluator(model, poles(3), episodes=4).evaluate()
    assert_same_episodes(found, Evaluator(model, "CartPole-v1", episodes=4).evaluate())


class Chat(Countdown):
    """Pays for each letter that it is told."""

    def __init__(self):
        super().__init__()
        self.observation_space = self.action_space = gym.spaces.Text(9)

    def reset(self, **options):
        super().reset(**options)
        return "a", {}

    def step(self, action):
        return action + "b", float(len(action)), *super().step(action)[2:]


def test_text_goes_to_and_from_a_vector_env():
    evaluator = Evaluator(lambda text: text, SyncVectorEnv([Chat] * 2), episodes=3)
    with nbviz.Run([nbviz.plot.Actions()], evaluator=evaluator, show=False) as run:
        envs = run.watch(SyncVectorEnv([Chat] * 2))
        envs.reset()
        for _ in range(3):
            envs.step(("one", "three"))
        found = run.evaluate()
    assert [episode.actions.tolist() for episode in found.episodes] == [["a", "ab", "abb"]] * 3
    assert run.history.episodes.episode_return.tolist() == [9, 15]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("record", [False, True])
def test_a_vector_env_may_render_lists_of_frames(record):
    evaluator = Evaluator(
        lambda _: 0, poles(2, render_mode="rgb_array_list"), episodes=2, record=record
    )
    with nbviz.Run([nbviz.plot.Frame()], evaluator=evaluator, show=False) as run:
        pass
    assert run.figure.axes[0].get_title() == "Evaluation"
    assert run.figure.axes[0].images
    [episode] = nbviz.replay(run).episodes
    assert episode.clip.frames == len(episode) + 1


def test_a_vector_env_that_states_no_autoreset_mode_is_pointed_out():
    env = Tensors(2)
    env.metadata = {}
    with nbviz.Run(show=False) as run, pytest.warns(UserWarning, match="states no autoreset mode"):
        run.watch(env)
