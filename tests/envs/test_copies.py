"""Evaluations are played on a copy by value of the training env, which is checked against it."""

import threading
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.evaluating import Fixed, by_hand, legend, verdict

import nbviz
from nbviz.core.internal import internal

PLACES = spaces.Box(0, 9, (1,))


class Walk(gym.Env):
    observation_space, action_space = PLACES, spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode, self.x = render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.float32([self.x]), {}

    def step(self, action):
        self.x += 1
        return np.float32([self.x]), 1.0, self.x == 3, False, {}

    def render(self):
        return np.full((2, 2, 3), self.x, dtype=np.uint8)


class Looker:
    def __init__(self, env):
        self.env = env

    def act(self, observation):
        return nbviz.Decision(0, value=np.max(observation))

    def learn(self, run):
        pass


@pytest.fixture(autouse=True)
def _registered():
    gym.register("Walk-v0", Walk)
    yield
    del gym.registry["Walk-v0"]


def closure(base):
    return wrappers.TransformObservation(base, lambda _: np.float32([base.unwrapped.x]), PLACES)


def in_a_notebook(base):
    cell = {"base": base, "np": np}
    read = eval("lambda _: np.float32([base.unwrapped.x])", cell)
    return wrappers.TransformObservation(base, read, PLACES)


def in_a_dict(base):
    held = {"env": base.unwrapped}
    return wrappers.TransformObservation(base, lambda _: np.float32([held["env"].x]), PLACES)


@pytest.mark.parametrize("make", [Walk, lambda mode: gym.make("Walk-v0", render_mode=mode)])
@pytest.mark.parametrize(
    "wrap",
    [wrappers.AddRenderObservation, wrappers.FlattenObservation, closure, in_a_notebook, in_a_dict],
)
def test_a_wrappers_function_reads_the_evaluation_env(make, wrap):
    agent = Looker(wrap(make("rgb_array")))
    run = nbviz.train(agent, total_steps=1, eval_episodes=1, show=False)
    assert internal(run.history).played[0].episodes[0].values.tolist() == [0, 1, 2]
    assert agent.env.unwrapped.x == 0


def test_an_env_with_a_lock_and_a_module_is_copied_and_one_with_an_open_file_asks(tmp_path):
    env = Walk()
    env.lock, env.backend = threading.Lock(), np
    assert verdict(train(env)) == (True, True)
    with (
        (tmp_path / "log").open("w") as env.log,
        pytest.raises(ValueError, match=r"log.*eval_env="),
    ):
        train(env)


def train(env, action=0, steps=40, **options):
    options = {"eval_episodes": 1, "eval_every_steps": 10**6, "show": False, **options}
    return nbviz.train(Fixed(env, action), total_steps=steps, **options)


def test_a_task_that_the_constructor_drew_carries_over():
    env = gym.make("FrozenLake-v1", map_name=None, is_slippery=False)
    run = train(env, 1)
    assert internal(run).context.env.unwrapped.desc.tolist() == env.unwrapped.desc.tolist()
    assert run.history.evaluations.length_mean.tolist() == [by_hand(env, lambda _: 1, 0)[1]] * 2
    assert verdict(run) == (True, True)


class Engine(Walk):
    """Like a simulator that keeps its settings outside Python."""

    def __init__(self, pay=1.0):
        super().__init__()
        self.pay = pay

    def __reduce__(self):
        return Engine, ()

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.pay, *rest


def test_an_unfaithful_copy_is_named_in_a_warning_the_legend_and_the_folder(tmp_path):
    message = r"another task: the reward of step 1 is 1, and was 5.*eval_env="
    with pytest.warns(UserWarning, match=message), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A Fixed has no save")
        run = train(Engine(5.0), directory=tmp_path)
    assert run.step == 40
    assert "evaluation on another env, min to max" in legend(run)
    assert verdict(nbviz.load(tmp_path)) == (True, False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("pay", "same"), [(1.0, True), (5.0, False)])
def test_an_env_that_the_user_chose_is_only_named_in_the_legend(pay, same):
    run = train(Engine(pay), eval_env=Walk)
    assert verdict(run) == (False, same)
    assert ("evaluation on another env, min to max" in legend(run)) is not same


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", [np.random.random, lambda: np.random.default_rng().random()])
def test_an_env_that_does_not_repeat_itself_is_unchecked_and_no_alarm(draw):
    class Noisy(Walk):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, draw(), *rest

    np.random.seed(99)
    run = train(Noisy())
    assert verdict(run) == (True, None)
    assert "evaluation on an unchecked copy, min to max" in legend(run)


@pytest.mark.filterwarnings("error")
def test_a_policy_that_explores_with_the_envs_own_generator_is_no_alarm():
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, episodes=1), show=False) as run:
        env = run.watch(gym.make("CliffWalkingSlippery-v1", max_episode_steps=50))
        env.reset()
        while not any(env.step(int(env.np_random.integers(4)))[2:4]):
            pass
    assert verdict(run) == (True, True)


def test_a_setting_that_is_changed_after_the_copy_was_made_is_caught():
    evaluator = nbviz.Evaluator(lambda _: [0.0], episodes=1)
    with (
        pytest.warns(UserWarning, match="after step 1 differs"),
        nbviz.Run(evaluator=evaluator, show=False) as run,
    ):
        env = run.watch(gym.make("Pendulum-v1"))
        env.unwrapped.g = 3.0
        env.reset()
        env.step([0.0])


def test_with_no_env_the_first_evaluation_waits_for_watch():
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0), show=False) as run:
        assert run.history.evaluations.empty
        with pytest.raises(RuntimeError, match=r"run\.watch"):
            run.evaluate()
        run.watch(Walk())
        assert run.history.evaluations[["step", "return_mean"]].to_numpy().tolist() == [[0, 3]]
    with (
        pytest.warns(UserWarning, match="watched none"),
        nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0), show=False),
    ):
        pass


def test_a_wrapper_of_observations_around_the_watched_env_is_named():
    evaluator = nbviz.Evaluator(lambda _: 0, episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        env = wrappers.TimeLimit(wrappers.NormalizeObservation(run.watch(Walk())), 9)
        with pytest.warns(UserWarning, match="NormalizeObservation.*outermost"):
            env.reset()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("autoreset", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize(
    ("policy", "batched"),
    [(lambda one: int(one[2] < 0), False), (lambda batch: 1 * (batch[:, 2] < 0), True)],
)
def test_a_watched_vector_env_is_copied_with_its_settings_and_wrappers(
    policy, batched, mode, autoreset
):
    def negated(env):
        env.unwrapped.force_mag = 3.0
        return wrappers.TransformObservation(env, lambda o: -o, None)

    envs = gym.make_vec("CartPole-v1", 2, mode, {"autoreset_mode": autoreset}, [negated])
    evaluator = nbviz.Evaluator(policy, episodes=1, batched=batched)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        watched = run.watch(
            envs if autoreset == "SameStep" else wrappers.vector.DtypeObservation(envs, np.float64)
        )
        watched.reset()
        while not watched.step(np.zeros(2, int))[2].any():
            pass
        watched.close()
    right = by_hand(negated(gym.make("CartPole-v1")), lambda one: int(one[2] < 0), 0)[0]
    assert run.history.evaluations.return_mean.tolist() == [right] * 2
    assert verdict(run) == (True, True)


WRAPPERS = [
    lambda env: wrappers.TimeLimit(env, 17),
    lambda env: wrappers.MaxAndSkipObservation(env, 3),
    lambda env: wrappers.FrameStackObservation(env, 2),
    lambda env: wrappers.DelayObservation(env, 2),
    lambda env: wrappers.StickyAction(env, 0.4),
    lambda env: wrappers.TransformObservation(env, lambda o: o * 2, env.observation_space),
    lambda env: wrappers.TransformAction(env, lambda a: -a, env.action_space),
    lambda env: wrappers.TransformReward(env, lambda r: r / 10),
    lambda env: wrappers.ClipReward(env, -1, 0),
    wrappers.FlattenObservation,
    wrappers.NormalizeReward,
    wrappers.ClipAction,
    wrappers.RecordEpisodeStatistics,
]


@settings(max_examples=120)
@given(
    st.lists(st.sampled_from(WRAPPERS), max_size=5, unique=True),
    st.dictionaries(st.sampled_from(["g", "m", "l", "dt"]), st.sampled_from([0.1, np.float32(2)])),
    st.integers(10, 40),
)
def test_an_evaluation_equals_a_hand_played_episode_or_a_warning_was_given(stack, changes, limit):
    def make():
        env = gym.make("Pendulum-v1", max_episode_steps=limit)
        for wrap in stack:
            env = wrap(env)
        vars(env.unwrapped).update(changes)
        return env

    def policy(observation):
        return np.float32([np.tanh(np.sum(observation))])

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=1), show=False) as run:
            by_hand(run.watch(make()), policy, 0)
    told = [str(warning.message) for warning in caught]
    assert not any("another task" in message for message in told)
    # The base env's own rewards, over the steps that the wrappers let it take.
    paid, env = [], make()
    step = env.unwrapped.step
    env.unwrapped.step = lambda action: (result := step(action), paid.append(result[1]))[0]
    seen, length = by_hand(env, policy, 0)
    changes_units = seen != pytest.approx(sum(paid), rel=1e-5)
    if not any("own units" in message for message in told):
        for table, columns in (
            (run.history.evaluations, ["return_mean", "length_mean"]),
            (run.history.episodes, ["episode_return", "length"]),
        ):
            assert table[columns].iloc[-1].tolist() == pytest.approx([sum(paid), length], rel=1e-5)
    else:
        assert changes_units or any("Reward" in type(w).__name__ for w in layers(env))


def layers(env):
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def shipped():
    """The newest version of each env, but for those that need JAX or an older package."""
    specs = [
        spec for spec in gym.registry.values() if str(spec.entry_point).startswith("gymnasium.")
    ]
    newest = {
        spec.name: spec for spec in sorted(specs, key=lambda s: s.version) if not spec.namespace
    }
    return [spec.id for spec in newest.values()]


@pytest.mark.parametrize("name", shipped())
def test_gymnasiums_own_envs_are_copied_faithfully(name):
    env = gym.make(name)
    env.action_space.seed(0)
    evaluator = nbviz.Evaluator(lambda _: env.action_space.sample(), episodes=1, max_steps=2)
    with (
        warnings.catch_warnings(action="error", category=UserWarning),
        nbviz.Run(evaluator=evaluator, show=False) as run,
    ):
        watched = run.watch(env)
        watched.reset()
        for _ in range(8 if "Racing" in name else 80):
            if any(watched.step(env.action_space.sample())[2:4]):
                watched.reset()
    assert verdict(run) == (True, True)


@pytest.mark.filterwarnings("error")
def test_the_copy_of_an_env_with_a_window_opens_none_and_leaves_that_window_alive(monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    env = gym.make("CartPole-v1", render_mode="human")
    env.reset(seed=0)
    window = pygame.display.get_surface()
    monkeypatch.setattr(pygame.display, "set_mode", lambda *_: pytest.fail("A window opened."))
    run = train(env, steps=3)
    assert len(nbviz.replay(run).episodes[0]) == 11
    nbviz.play(lambda _: 0, "CartPole-v1", seed=0)
    assert pygame.display.get_surface() is window
    assert env.step(0)[1] == 1
    env.close()
