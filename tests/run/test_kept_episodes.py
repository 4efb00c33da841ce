"""The training episodes that a run keeps, against a log that the test's own wrapper writes."""

import collections
import copy
import gc
import itertools
import multiprocessing
import pickle
import random
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode
from support.kept import assert_all_repeat, draw_without_opengl, kept

import nbviz


def train(env, steps, *, seed=None, act=None, **options):
    """The run, and the observations, actions and rewards of each episode by its last step."""
    env.action_space.seed(0)
    log = {}
    with nbviz.Run(show=False, **options) as run:
        env = run.watch(env)
        seen, taken = [copy.copy(env.reset(seed=seed)[0])], []
        for _ in range(steps):
            action = env.action_space.sample() if act is None else act(run.step)
            observation, reward, terminated, truncated, _ = env.step(action)
            seen.append(copy.copy(observation))
            taken.append((action, reward))
            if terminated or truncated:
                log[run.step] = (seen, *zip(*taken, strict=True))
                seen, taken = [copy.copy(env.reset()[0])], []
    return run, log


def tagged(source):
    return {tag: row for row, tags, _ in kept(source) for tag in tags.split(", ") if tag}


class Line(gym.Env):
    """Ends after ``length`` steps, with the next of ``returns``. It draws where it is."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    render_mode = "ansi"
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, returns=(0.0,), length=3):
        self.returns = np.array(returns, float)
        self.length = length
        self.episode = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode += 1
        self.time = 0
        self.place = np.array([self.start()])
        return self.place, {}

    def step(self, action):
        self.time += 1
        self.place += action + self.noise()  # In place, in the array that it has handed out.
        ends = self.time == self.length
        reward = self.returns[self.episode % len(self.returns)] if ends else 0.0
        return self.place, reward, ends, False, self.info() if ends else {}

    def start(self):
        return 0.0

    def noise(self):
        return 0.0

    def info(self):
        return {}

    def render(self):
        return f"{self.place[0]:.9f}"


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
def test_a_kept_episode_is_the_training_s_own_and_repeats_from_its_folder(name, tmp_path):
    run, log = train(gym.make(name), 700, directory=tmp_path)
    for row, _, episode in assert_all_repeat(tmp_path, run.history):
        observations, actions, rewards = log[run.history.episodes.step[row]]
        assert episode.observations.ravel().tolist() == np.ravel(observations).tolist()
        assert (episode.actions.tolist(), episode.rewards.tolist()) == ([*actions], [*rewards])


def test_normalised_hopper_repeats_with_the_statistics_of_its_time(tmp_path, monkeypatch):
    draw_without_opengl(monkeypatch)

    def make():
        env = wrappers.RecordEpisodeStatistics(gym.make("Hopper-v5"))
        return wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.ClipAction(env)))

    run, log = train(make(), 120, directory=tmp_path)
    for row, _, episode in assert_all_repeat(tmp_path, run.history, make):
        assert np.array_equal(episode.observations, log[run.history.episodes.step[row]][0])


@pytest.mark.parametrize(
    ("vectorization", "mode"),
    [
        ("sync", AutoresetMode.NEXT_STEP),
        ("sync", AutoresetMode.DISABLED),
        ("sync", AutoresetMode.SAME_STEP),
        ("async", AutoresetMode.SAME_STEP),
    ],
)
def test_each_sub_env_repeats_its_own_episodes_after_it_is_closed(vectorization, mode):
    maps = [["SG"], ["SF", "HG"]]
    makers = [
        lambda desc=desc: gym.make("FrozenLake-v1", desc=desc, render_mode="ansi") for desc in maps
    ]
    kind = gym.vector.SyncVectorEnv if vectorization == "sync" else gym.vector.AsyncVectorEnv
    with nbviz.Run(show=False) as run:
        envs = run.watch(kind(makers, autoreset_mode=mode, observation_mode="different"))
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(4, size=(150, 2)):
            ended = np.logical_or(*envs.step(actions)[2:4])
            if mode is AutoresetMode.DISABLED and ended.any():
                envs.reset(options={"reset_mask": ended})
    envs.close()
    episodes = assert_all_repeat(run, run.history)
    assert {"H" in episode.clip.texts[0] for *_, episode in episodes} == {False, True}


def test_the_native_vector_cartpole_repeats_on_a_single_one():
    with nbviz.Run(show=False, total_steps=600) as run:
        envs = run.watch(gym.make_vec("CartPole-v1", 3))
        observations, _ = envs.reset(seed=0)
        for _ in run.steps():
            observations = envs.step((observations[:, 2] > 0).astype(int))[0]
    assert_all_repeat(run, run.history)


def test_keeping_changes_nothing_of_a_training_and_leaves_no_trace_on_its_envs():
    def play(envs):
        np.random.seed(0)
        random.seed(0)
        seen = [envs.reset(seed=0)[0]]
        seen += [envs.step(np.array([step % 2, 1]))[0] for step in range(40)]
        return np.array(seen).tobytes(), np.random.random(), random.random()

    plain, envs = (gym.vector.SyncVectorEnv([Untidy, Untidy]) for _ in range(2))
    with nbviz.Run(show=False) as run:
        assert play(run.watch(envs)) == play(plain)
        for twin in (copy.deepcopy(envs.envs[0]), pickle.loads(pickle.dumps(envs.envs[0]))):
            twin.reset()
            assert twin.episode == envs.envs[0].episode + 1
    assert vars(envs.envs[0]).keys() == vars(plain.envs[0]).keys()


class Market:
    def __init__(self):
        self.day = 0
        self.rng = np.random.RandomState(1)


class Untidy(Line):
    def __init__(self):
        super().__init__(range(50))
        self.market = Market()
        self.dice = random.Random(2)
        self.api_key = "hunter2"
        self.password = 918273645

    def start(self):
        self.market.day += 1
        return np.random.randn() + random.random() + self.market.day

    def noise(self):
        return self.market.rng.randn() + self.dice.random() + np.random.random()


def test_an_untidy_env_repeats_and_its_secrets_stay_out_of_the_folder(tmp_path):
    run, log = train(Untidy(), 90, directory=tmp_path)
    for source, env in ((run, None), (tmp_path, Untidy)):
        for row, _, episode in assert_all_repeat(source, run.history, env):
            places = episode.observations[:, 0]
            assert episode.clip.texts[0] == f"{places[0]:.9f}"
            assert places[-1] == log[run.history.episodes.step[row]][0][-1]
    stored = b"".join(np.load(path)["about"].item() for path in tmp_path.glob("training/*.npz"))
    assert b"day" in stored
    assert b"hunter2" not in stored
    assert b"918273645" not in stored


def test_sub_envs_repeat_that_share_pairs_of_numpy_s_normal_numbers_or_draw_one_rarely():
    class Normal(Line):
        def start(self):
            return np.random.randn() if self.episode in (0, 1, 4) else 0.0

    np.random.seed(0)
    with nbviz.Run(show=False) as run:
        envs = run.watch(gym.vector.SyncVectorEnv([lambda: Normal([0, 1]), lambda: Normal([0, 2])]))
        envs.reset()
        for _ in range(20):
            envs.step(np.zeros(2, int))
    # Alone, since another's replay would leave it the second of the pair.
    [best] = nbviz.replay(run, training=True, episodes="best").episodes
    assert best.clip.texts[0] == f"{np.random.RandomState(0).randn(4)[3]:.9f}"
    assert_all_repeat(run, run.history)


def test_an_episode_that_does_not_repeat_says_so_and_keeps_its_own_numbers():
    class Windy(Line):
        def noise(self):
            return random.random() if self.time == 2 else -self.place[0]  # Only mid-way.

    run, log = train(Windy(), 30, act=lambda _: int(random.random() < 2))
    with pytest.warns(UserWarning, match="did not repeat.*observation at step 2"):
        episodes = kept(run)
    for row, _, episode in episodes:
        assert episode.clip is None
        assert "did not repeat" in episode.why_no_frames
        assert np.array_equal(episode.observations, log[run.history.episodes.step[row]][0])


def test_a_hidden_state_that_differs_gives_no_frames_if_it_is_drawn():
    class Hiding(Line):
        treasure = 0.0

        def noise(self):
            self.treasure = random.random()
            return 0.0

        def render(self):
            return str(self.treasure)

    run, _ = train(Hiding(), 30, act=lambda _: int(random.random() < 2))
    with pytest.warns(UserWarning, match="did not repeat.*treasure differs"):
        assert {episode.clip for *_, episode in kept(run)} == {None}


RNG = np.random.default_rng(0)
ORIGIN = np.zeros(1)


class Timed(Line):
    made = itertools.count()

    def noise(self):
        self.last = time.perf_counter_ns()
        self.number = next(self.made)
        return 0.0


class Flashing(Line):
    """Its ``render`` changes one attribute at every frame, and another only now and then."""

    glow = flash = 0

    def noise(self):
        self.glow += 8
        self.flash += self.time == 1
        return 0.0

    def render(self):
        frame = f"{self.glow} {self.flash}"
        self.glow /= 2
        self.flash = max(self.flash - 1, 0)
        return frame


class Remembering(Line):
    def __init__(self):
        super().__init__()
        self.delayed = collections.deque([0, 0], maxlen=2)
        self.visits = collections.defaultdict(int)
        self.seen = set()
        self.window_start = 0

    def noise(self):
        self.window_start += 1
        self.delayed.append(self.window_start)
        self.visits[self.window_start // 2] += 1
        self.seen.add((self.episode, self.time))
        return self.delayed[0] + sum(self.visits.values()) + len(self.seen)


class DrawingFromAGlobal(Line):
    def start(self):
        return RNG.normal()


class Sharing(Line):
    """``parts`` always holds ``total``, but ``home`` and ``away`` are one array only at first."""

    def __init__(self):
        super().__init__()
        self.total = np.zeros(1)
        self.parts = {"total": self.total}
        self.home = self.away = ORIGIN

    def noise(self):
        self.total += 1
        self.away = self.away + 1
        return (self.parts["total"] + self.away + self.home)[0]


@pytest.mark.parametrize("kind", [Timed, Flashing, Remembering, DrawingFromAGlobal, Sharing])
def test_an_ordinary_hand_written_env_repeats_and_its_globals_are_left_alone(kind, tmp_path):
    run, _ = train(kind(), 15, act=lambda _: 0, directory=tmp_path)
    before = RNG.bit_generator.state
    assert len(assert_all_repeat(run, run.history)) == 5
    assert len(assert_all_repeat(tmp_path, run.history, kind)) == 5
    assert (RNG.bit_generator.state, ORIGIN.tolist()) == (before, [0])


def test_a_setting_that_a_curriculum_changes_is_that_of_the_episode():
    with nbviz.Run(show=False) as run:
        env = run.watch(gym.make("CartPole-v1"))
        for length in (0.3, 0.6, 0.9):
            env.unwrapped.length = length
            env.reset()
            while not env.step(0)[2]:
                pass
    assert len(assert_all_repeat(run, run.history)) == 3


@pytest.mark.parametrize("seed", range(4))
def test_the_sample_is_bounded_and_even_and_has_the_extremes(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(100, 600))
    returns = rng.normal(size=count) + np.linspace(0, 30 * (seed % 3 - 1), count)
    options = {"total_steps": 3 * count} if seed % 2 else {}
    run, _ = train(Line(returns), 3 * count, **options)
    episodes = kept(run)
    assert len(episodes) <= 15
    assert {(row, tag) for row, tags, _ in episodes for tag in tags.split(", ")} >= {
        (returns.argmax(), "best"),
        (returns.argmin(), "worst"),
    }
    assert np.diff([0, *(row for row, *_ in episodes), count]).max() <= count / 6 + 1


def test_the_first_success_is_the_one_that_info_states_or_else_the_first_gain():
    class Judged(Line):
        def info(self):
            return {"is_success": self.episode in (7, 9)}

    returns = [0, -1, 0, 0, 0.5, 0, 2, 0, 1, 1]
    assert tagged(train(Line(returns), 30)[0]) == {"worst": 1, "first success": 4, "best": 6}
    assert tagged(train(Judged(returns), 30)[0])["first success"] == 7
    assert "first success" not in tagged(train(Line([1, 2, 3]), 30)[0])


def test_the_first_success_may_be_the_first_end_before_the_time_limit():
    env = gym.make("CliffWalking-v1", max_episode_steps=20, render_mode="ansi")
    path = [0] * 60 + [0, *[1] * 11, 2]
    assert tagged(train(env, len(path), act=path.__getitem__)[0])["first success"] == 3


def test_an_episode_that_is_too_long_is_not_kept_and_no_other_takes_its_tag():
    class Once(Line):
        def start(self):
            self.length = 30_001 if self.episode == 1 else 3
            return 0.0

    run, _ = train(Once([1, 9, 2]), 30_007, act=lambda _: 0)
    assert [(row, tags) for row, tags, _ in kept(run)] == [(0, "worst")]


def test_a_resumed_run_goes_on_with_its_sample_and_a_rewind_drops_what_came_later(tmp_path):
    train(Line([1, 5, 0, 2]), 12, directory=tmp_path)
    run, _ = train(Line([3, -1, 4]), 9, directory=tmp_path, resume=True)
    assert tagged(run) == tagged(tmp_path) == {"best": 1, "worst": 5}
    assert_all_repeat(run, run.history)
    with pytest.warns(UserWarning, match="goes back"):
        run, _ = train(Line([7]), 3, directory=tmp_path, resume=6)
    episodes = assert_all_repeat(tmp_path, run.history, Line)
    assert [episode.episode_return for *_, episode in episodes] == [1, 5, 7]
    assert len(list(tmp_path.glob("training/*.npz"))) == 3
    with nbviz.Run(show=False, directory=tmp_path, overwrite=True):
        assert not (tmp_path / "training").exists()


def test_a_folder_with_no_env_shows_the_numbers_and_a_damaged_one_says_so(tmp_path):
    run, _ = train(Line([1, 5, 0]), 9, directory=tmp_path)
    [episode] = nbviz.replay(tmp_path, training=True, episodes="best").episodes
    assert (episode.rewards.tolist(), episode.clip) == ([0, 0, 5], None)
    assert "Pass env=" in episode.why_no_frames
    assert nbviz.replay(run, training=True, at=8).episodes[0].episode_return == 0
    with pytest.raises(ValueError, match="either at= or"):
        nbviz.replay(run, training=True, episodes=run.history.episodes)
    (tmp_path / "training" / "kept.json").write_text("{")
    with pytest.warns(UserWarning, match="kept.json"), pytest.raises(ValueError, match="kept none"):
        nbviz.replay(tmp_path, training=True)


def test_a_worker_that_is_forked_after_a_replay_does_not_hang_on_its_encoder():
    gc.disable()
    try:
        kept(train(gym.make("CartPole-v1"), 12, act=lambda _: 0)[0])
        worker = multiprocessing.get_context("fork").Process(target=gc.collect, daemon=True)
        worker.start()
    finally:
        gc.enable()
    worker.join(120)
    assert worker.exitcode == 0
