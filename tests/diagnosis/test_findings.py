"""Each kind of finding, beside the sound run that looks most like it."""

import pickle
import random
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support.charts import ChartPage

import nbviz
from nbviz import Decision, Evaluator, Run, agents, diagnose

pytestmark = pytest.mark.filterwarnings("ignore:.*(different|differs|pass through|not within)")


def balance(observation):
    return int(observation[2] + observation[3] / 2 > 0)


def cartpole():
    return gym.make("CartPole-v1", max_episode_steps=100)


class Corridor(gym.Env):
    """Always going right is best."""

    observation_space, action_space = spaces.Discrete(8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place = max(self.place + (1 if action else -1), 0)
        return self.place, -1.0, self.place == 7, False, {}


def played(policy, make=cartpole, *, trained=None, eval_env=None, max_steps=None, **options):
    """A run of twelve episodes of a fixed policy."""
    evaluator = Evaluator(policy, eval_env, episodes=6, max_steps=max_steps)
    with Run(evaluator=evaluator, show=False, **options) as run:
        env = run.watch(make())
        for seed in range(12):
            observation, over = env.reset(seed=100 + seed)[0], False
            while not over:
                decision = (trained or policy)(observation)
                observation, _, *ends, _ = env.step(getattr(decision, "action", decision))
                over = any(ends)
    return run


def logged(returns, length=37):
    with Run(show=False) as run:
        for value in returns:
            run.advance(length)
            run.log_episode(value, length)
    return run


def found(source, **options):
    return diagnose(source, **options).findings.set_index("kind")


def kinds(source, **options):
    return list(found(source, **options).index)


def test_a_run_that_is_solved_from_the_start_has_no_finding_and_is_not_called_fine():
    diagnosis = diagnose(played(balance))
    assert list(diagnosis.findings.columns) == ["kind", "step", "message"]
    assert diagnosis.findings.empty
    words = " ".join(repr(diagnosis).split())
    assert "7 of 9 checks could run" in words
    unchecked = words.partition("Could not check:")[2]
    assert "- value_mismatch: The policy gives no values" in unchecked
    assert "- overfitting: It needs a held-out set" in unchecked
    assert "still be broken" in words


def test_one_action_is_a_finding_only_where_it_does_badly():
    assert kinds(played(lambda _: 1, Corridor)) == []
    table = found(played(lambda _: 1))
    assert list(table.index) == ["no_better_than_random", "constant_action"]
    assert "'right' took 100%" in table.message["constant_action"]


def test_actions_at_the_bounds_are_a_finding_unless_they_solve_the_task():
    def pump(observation):
        return np.where(observation[-1:] >= 0, 2, -2).astype(np.float32)

    assert "at a bound" in found(played(pump, lambda: gym.make("Pendulum-v1"))).message.iloc[1]
    car = played(lambda seen: pump(seen) / 2, lambda: gym.make("MountainCarContinuous-v0"))
    assert kinds(car) == []


@pytest.mark.parametrize(
    ("name", "value"), [("CartPole-v1", 0), ("Acrobot-v1", 0), ("MountainCar-v0", -50)]
)
def test_a_missing_reward_comes_first(name, value):
    def make():
        env = gym.make(name, max_episode_steps=50)
        return env if value else wrappers.TransformReward(env, lambda _: 0.0)

    table = found(played(lambda _: 0, make))
    assert table.index[0] == "no_reward"
    assert f"All 12 training returns are {value}," in table.message["no_reward"]


@pytest.mark.parametrize(
    ("value", "length", "expected"),
    [(0, 37, True), (-200, 200, True), (500, 500, False), (-13, 13, False)],
)
def test_without_an_env_only_zeros_and_time_outs_count_as_no_reward(value, length, expected):
    assert (kinds(logged([value] * 30, length)) == ["no_reward"]) is expected


def test_an_ignored_action_is_named():
    run = played(balance, lambda: wrappers.TransformAction(cartpole(), lambda _: 0, None))
    assert "uses its action" in found(run).message["no_better_than_random"]


def test_a_wrapper_that_inverts_the_reward_is_seen_through():
    run = played(lambda _: 1, lambda: wrappers.TransformReward(cartpole(), np.negative))
    assert "opposite sign" in found(run).message["no_better_than_random"]


def test_random_actions_get_the_evaluations_step_limit():
    def circle(_):
        return np.ones(1, np.float32) * 2

    run = played(circle, lambda: gym.make("Pendulum-v1"), max_steps=20)
    random_mean = float(repr(diagnose(run)).split("get ")[1].split()[0].replace(",", ""))
    assert -20 * 16.3 < random_mean < 0  # The lowest reward of a step is -16.3.


@pytest.mark.parametrize(
    ("change", "bounds", "words"),
    [
        (lambda seen: seen * 1_000, np.inf, "are huge"),
        (lambda seen: seen + 9, 5, "outside its space of -5 to 5"),
        (lambda seen: seen * np.float32([1, 1, 0, 0]), np.inf, "feature 2, feature 3"),
    ],
)
def test_observations_out_of_scale(change, bounds, words):
    def make():
        return wrappers.TransformObservation(cartpole(), change, spaces.Box(-bounds, bounds, (4,)))

    assert words in found(played(balance, make)).message["observation_scale"]


@pytest.mark.parametrize(
    ("factors", "named"),
    [([1000, 1000, 1, 1], {0, 1}), ([1000, 1, 1, 1], {0}), ([30, 1, 1, 1], set())],
)
def test_each_feature_that_drowns_the_others_is_named_though_something_is_learned(factors, named):
    def make():
        space = spaces.Box(-np.inf, np.inf, (4,))
        scaled = gym.make("CartPole-v1")
        return wrappers.TransformObservation(scaled, lambda seen: seen * np.float32(factors), space)

    run = played(lambda seen: int(seen[2] > 0), make)  # It lasts twice as long as random actions.
    message = found(run).message.get("observation_scale", "")
    assert set(map(int, re.findall(r"feature (\d) is typically", message))) == named


def test_huge_features_with_bounds_are_no_finding_for_an_agent_that_scales_by_them():
    space = spaces.Box(-5_000, 5_000, (4,))
    env = wrappers.TransformObservation(cartpole(), lambda seen: seen * 1_000, space)
    run = nbviz.train(agents.PPO(env, seed=0), total_steps=50, eval_every_steps=50, show=False)
    assert "observation_scale" not in kinds(run)


def test_large_state_numbers_and_unused_features_of_a_good_policy_are_no_finding():
    name = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
    taxi = played(lambda _: 0, lambda: gym.make(name, max_episode_steps=20))
    assert "observation_scale" not in kinds(taxi)

    def padded():
        space = spaces.Box(-np.inf, np.inf, (5,))
        return wrappers.TransformObservation(cartpole(), lambda seen: np.append(seen, 0), space)

    assert kinds(played(balance, padded)) == []


def test_the_odd_large_feature_among_many_counts_only_where_nothing_is_learned():
    def make():
        space, rest = spaces.Box(-np.inf, np.inf, (40,)), np.r_[np.zeros(35), 500]
        return wrappers.TransformObservation(cartpole(), lambda seen: np.r_[seen, rest], space)

    assert kinds(played(balance, make)) == []
    assert "feature 39 is typically 500" in found(played(lambda _: 0, make)).message.iloc[-1]


@pytest.mark.parametrize("normalised", [False, True])
def test_a_folder_knows_that_vecnormalize_scales_huge_features(normalised, tmp_path):
    def make():
        space = spaces.Box(-np.inf, np.inf, (4,))
        return wrappers.TransformObservation(cartpole(), lambda seen: seen * 1_000, space)

    env = VecNormalize(DummyVecEnv([make]), norm_obs=normalised)
    model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu")
    nbviz.train(model, total_steps=64, eval_every_steps=64, directory=tmp_path, show=False)
    assert ("observation_scale" in kinds(tmp_path)) is not normalised


@pytest.mark.parametrize(
    ("dtype", "moves", "words"),
    [(np.uint8, True, None), (np.float32, True, "are huge"), (np.uint8, False, "never changed")],
)
def test_images_are_checked_too(dtype, moves, words):
    def draw(place):
        image = np.full((84, 84), 200, dtype)
        image[place * moves] = 0
        return {"image": image, "mission": "go right"}

    def make():
        parts = {"image": spaces.Box(0, 255, (84, 84), dtype), "mission": spaces.Text(8)}
        corridor = wrappers.TimeLimit(Corridor(), 30)
        return wrappers.TransformObservation(corridor, draw, spaces.Dict(parts))

    message = found(played(lambda _: 0, make)).message.get("observation_scale")
    assert message is None if words is None else words in message


def test_only_a_return_that_fell_suggests_a_wrong_sign():
    assert "sign" not in found(logged([9, 10] * 20), env="CartPole-v1").message.iloc[0]
    falling = logged(np.linspace(22, 8, 40))
    assert "sign" in found(falling, env="CartPole-v1").message["no_better_than_random"]


@pytest.mark.parametrize("offset", [0, -500])
def test_a_collapse_is_a_fall_that_stays(offset):
    rise, noise = np.linspace(20, 400, 150), np.random.default_rng(0).normal(offset, 30, 300)
    table = found(logged(np.r_[rise, [400] * 50, [40] * 100] + noise))
    assert list(table.index) == ["collapse"]
    assert 200 * 37 <= table.step["collapse"] <= 230 * 37
    assert kinds(logged(np.r_[rise, [40] * 100, [400] * 50] + noise)) == []


def test_a_late_fall_counts_once_many_episodes_have_shown_it():
    rise = np.r_[np.linspace(20, 400, 100), [400] * 100] + np.random.default_rng(0).normal(
        0, 30, 200
    )
    assert kinds(logged(np.r_[rise, [20] * 40])) == ["collapse"]
    assert kinds(logged(np.r_[rise[::4], [20] * 10])) == []


def test_noise_around_a_level_or_a_rise_is_never_a_collapse():
    rng = np.random.default_rng(0)
    for count in rng.integers(6, 400, size=150):
        trend = np.linspace(0, rng.choice([0, 3]), count)
        noise = rng.choice([rng.normal(size=count), rng.exponential(size=count)])
        assert kinds(logged(trend + noise)) == []


@pytest.mark.parametrize(("value", "expected"), [(100, False), (5_000, True), (-60, True)])
def test_values_are_set_against_returns_with_the_cut_off_allowed_for(value, expected):
    def policy(observation):  # For ever, a reward of 1 is worth 1 / (1 - 0.99).
        return Decision(balance(observation), value=value)

    policy.gamma = 0.99
    diagnosis = diagnose(played(policy))
    assert (list(diagnosis.findings.kind) == ["value_mismatch"]) is expected
    assert expected or "of 100 on average, and 100 followed" in " ".join(repr(diagnosis).split())


class Ticks(Corridor):
    """Fifty steps, each of which pays what ``pay`` gives for the action and the episode's seed."""

    def __init__(self, pay):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        self.start, self.ticks = seed, 0
        return super().reset(seed=seed)

    def step(self, action):
        self.ticks += 1
        return self.ticks % 8, self.pay(action, self.start), False, self.ticks == 50, {}


@pytest.mark.parametrize(("value", "expected"), [(-10, []), (-100, ["value_mismatch"])])
def test_a_critic_may_value_the_costly_exploration_of_training(value, expected):
    def policy(_):  # Training pays 1 a step, which is worth -10 for ever. This pays a tenth.
        return Decision(0, value=value)

    policy.gamma = 0.9
    run = played(
        policy, lambda: Ticks(lambda action, _: -1 if action else -0.1), trained=lambda _: 1
    )
    assert [kind for kind in kinds(run) if kind != "no_reward"] == expected


def test_one_terrible_episode_does_not_hide_a_gap():
    def make():
        return Ticks(lambda action, seed: 1 + seed / 1e4 if action else -1_000 if seed == 0 else -1)

    assert "evaluation_gap" in kinds(played(lambda _: 0, make, trained=lambda _: 1))


def test_an_ignored_action_is_found_though_trainings_seeds_are_luckier():
    def make():  # Training has seeds from 100 on, and evaluation from 0.
        return Ticks(lambda _, seed: seed % 6 + (seed >= 100) * 2)

    assert "uses its action" in found(played(lambda seen: seen % 2, make)).message.iloc[0]


def test_values_in_the_units_of_a_wrapper_outside_the_monitor_are_not_compared():
    class Hundredfold(gym.Wrapper):
        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            return observation, reward * 100, *rest

    def policy(observation):
        return Decision(balance(observation), value=10_000)

    policy.gamma = 0.99
    run = played(policy, lambda: Hundredfold(wrappers.RecordEpisodeStatistics(cartpole())))
    assert kinds(run) == []


def test_a_gap_comes_with_its_likely_reason():
    def mirrored():
        return wrappers.TransformObservation(cartpole(), np.negative, None)

    assert "different env" in found(played(balance, eval_env=mirrored)).message["evaluation_gap"]
    assert "cut off at 30 steps" in found(played(balance, max_steps=30)).message["evaluation_gap"]

    def greedy(_):
        return 0

    greedy.deterministic = True
    assert "deterministic" in found(played(greedy, trained=balance)).message["evaluation_gap"]


def test_a_folder_gives_the_runs_diagnosis_and_nothing_is_disturbed(tmp_path):
    run = played(lambda _: 1, directory=tmp_path)
    states = random.getstate(), pickle.dumps(np.random.get_state())
    assert found(tmp_path).equals(found(run))
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == states


def test_diagnosing_in_mid_training_changes_no_weight():
    class Ask(nbviz.Callback):
        def on_play_end(self, context):
            diagnose(context.history)

    tables = []
    for callbacks in ([], [Ask()]):
        agent = agents.QLearning("FrozenLake-v1", seed=0)
        nbviz.train(agent, total_steps=2_000, eval_every_steps=900, callbacks=callbacks, show=False)
        tables.append(agent.q)
    assert tables[0].any()
    assert (tables[0] == tables[1]).all()


def test_another_tools_log_says_what_it_lacks_and_takes_an_env(tmp_path):
    rows = "".join(f"{9 + n % 2},{9 + n % 2},{n}\n" for n in range(40))
    (tmp_path / "monitor.csv").write_text(f'#{{"t_start": 0}}\nr,l,t\n{rows}')
    assert "Pass env=" in repr(diagnose(tmp_path))
    assert kinds(tmp_path) == []
    assert kinds(tmp_path, env="CartPole-v1") == ["no_better_than_random"]


@pytest.mark.parametrize(("late", "expected"), [(20, []), (500, ["evaluation_gap"])])
def test_a_fall_of_both_curves_of_a_sparse_log_is_no_gap(late, expected, tmp_path):
    training = [20, 100, 300, *[500] * 14, *[late] * 3]
    evaluation = [*training[:17], 22, 19, 21]
    rows = [f"{1_000 * n},{training[n]},{evaluation[n]}" for n in range(20)]
    header = "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward"
    (tmp_path / "progress.csv").write_text("\n".join([header, *rows, ""]))
    assert kinds(tmp_path) == expected


def test_without_scripts_the_report_has_a_picture_for_each_finding():
    _, markup = diagnose(played(lambda _: 1, name="<script>$x$"))._mime_()
    assert markup.count("<img ") == 2
    assert "<script" not in markup


@pytest.mark.browser
def test_the_reports_charts_take_the_pages_colour_and_read_values(page):
    run = played(lambda _: 1, name="<i>$x$")
    page.set_content(f'<body style="color:rgb(200,0,0)">{diagnose(run)._repr_html_()}</body>')
    assert "Diagnosis of <i>$x$: 2 findings" in page.inner_text("body")
    titles = page.locator(".nbc-title:visible")
    assert titles.all_inner_texts() == ["Return", "Share of the steps, in %"]
    assert titles.first.evaluate("node => getComputedStyle(node).color") == "rgb(200, 0, 0)"
    assert not page.locator(".nbc-controls:visible").count()
    charts = ChartPage(page)
    charts.hover("Share", 1)
    assert charts.tip("Share") == "100"


def test_an_empty_run_checks_nothing_and_an_agent_is_refused():
    assert "nothing to check. 0 of 9 checks" in repr(diagnose(logged([])))
    with pytest.raises(TypeError, match=r"nbviz\.train"):
        diagnose(agents.QLearning("FrozenLake-v1"))


def test_a_gain_that_ten_noisy_episodes_miss_is_no_finding():
    run = nbviz.train(agents.QLearning("Blackjack-v1", seed=0), total_steps=5_000, show=False)
    assert run.history.evaluations.return_mean.iloc[-1] < -0.25
    assert kinds(run) == []
