"""An agent of the user's resumes with what it has learned, or the user is told that it cannot."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from support.envs import Countdown, drive
from support.folders import Counter

import nbviz
from nbviz import save

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore:This run is resumed with other settings"),
]


class Climber:
    """Its weight and its ``offset`` rise with each step, and its epsilon halves."""

    def __init__(self, lr=0.1, momentum=0.0, epsilon=1.0, decays=False):
        self.env = gym.make("Pendulum-v1", max_episode_steps=5)
        self.lr, self.epsilon, self.offset = lr, epsilon, 0.0
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.optimizer = torch.optim.SGD([self.weight], lr, momentum)
        self.schedulers = (
            [torch.optim.lr_scheduler.StepLR(self.optimizer, 8, 0.5)] if decays else []
        )

    def act(self, observation):
        return self.weight.detach().numpy() + self.offset

    def learn(self, run):
        env = run.watch(self.env)
        env.reset(seed=0)
        for _ in run.steps():
            self.weight.grad = -torch.ones(1)
            for part in (self.optimizer, *self.schedulers):
                part.step()
            self.offset, self.epsilon = self.offset + 0.01, self.epsilon / 2
            if env.step([0])[3]:
                env.reset()

    def save(self, path):
        states = [part.state_dict() for part in (self.optimizer, *self.schedulers)]
        numbers = {"lr": self.lr, "epsilon": self.epsilon, "offset": self.offset}
        path.write_bytes(pickle.dumps((self.weight.item(), states, numbers)))

    def load(self, path):
        weight, states, numbers = pickle.loads(path.read_bytes())
        self.weight.data.fill_(weight)
        for part, state in zip((self.optimizer, *self.schedulers), states, strict=True):
            part.load_state_dict(state)
        vars(self).update(numbers)


def train(agent, folder, total_steps=10):
    options = {"eval_episodes": 0, "resume": True, "show": False}
    return nbviz.train(agent, total_steps=total_steps, directory=folder, **options)


@pytest.mark.parametrize(("decays", "weight"), [(False, 1.0 + 0.02), (True, 0.9 + 0.01)])
def test_its_load_brings_back_what_was_learned_and_no_setting(decays, weight, tmp_path):
    train(Climber(decays=decays), tmp_path)
    train(agent := Climber(lr=0.01, epsilon=0.3, decays=decays), tmp_path, 12)
    assert (agent.lr, agent.epsilon) == (0.01, 2**-12)
    assert agent.weight.item() == pytest.approx(weight)
    train(agent := Climber(momentum=0.9, decays=decays), tmp_path, 12)
    assert agent.optimizer.param_groups[0]["momentum"] == 0.9


def test_a_load_that_changes_nothing_is_named_in_the_first_training_and_refused(tmp_path):
    class Returns(Climber):
        def load(self, path):
            Climber.load(loaded := Climber(), path)
            return loaded

    with pytest.warns(UserWarning, match="This Returns cannot be restored.*does not act") as caught:
        train(agent := Returns(), tmp_path)
    assert (len(caught), agent.weight.item()) == (1, pytest.approx(1.0))
    with pytest.raises(ValueError, match="does not act as it did"):
        train(Returns(), tmp_path, 20)


def test_a_load_that_misses_a_part_is_named_both_times(tmp_path):
    class Forgets(Climber):
        def load(self, path):
            super().load(path)
            self.offset = 0.0

    with pytest.warns(UserWarning, match="This Forgets cannot be restored"):
        train(Forgets(), tmp_path)
    with pytest.warns(UserWarning, match="miss a part of what it has learned"):
        assert save.restore(Forgets(), tmp_path) == 10


def test_a_load_that_fails_is_named_at_the_first_save(tmp_path):
    class Unwritten(Climber):
        def load(self, path):
            raise NotImplementedError("later")

    with pytest.warns(UserWarning, match=r"step_0+_latest.*NotImplementedError: later"):
        train(Unwritten(), tmp_path)


class Explores(Climber):
    def act(self, observation):
        return np.random.default_rng().normal(size=1)


class ReadsItsEnv(Climber):
    def act(self, observation):
        return self.env.unwrapped.state[:1]

    def load(self, path):
        self.env.reset(seed=1)
        super().load(path)


class NeverFindsAMove(Climber):
    def act(self, observation):
        while True:
            observation = -observation


@pytest.mark.parametrize("kind", [Explores, ReadsItsEnv, NeverFindsAMove])
def test_an_agent_that_cannot_be_checked_trains_and_resumes_undisturbed(kind, tmp_path):
    run = train(kind(), tmp_path)
    assert run.history.episodes.episode_return.equals(
        train(Climber(), tmp_path / "plain").history.episodes.episode_return
    )
    train(agent := kind(), tmp_path, 12)
    assert agent.weight.item() == pytest.approx(1.2)


def scaled():
    return gym.wrappers.NormalizeReward(gym.wrappers.RecordEpisodeStatistics(Countdown()))


def test_an_agents_env_has_the_scale_of_its_rewards_again(tmp_path):
    first, second = Counter(), Counter()
    first.env, second.env = scaled(), scaled()
    train(first, tmp_path)
    train(second, tmp_path)
    assert vars(second.env.return_rms) == vars(first.env.return_rms)
    assert second.env.return_rms.count == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("place", ["inside", "around", "vector", "workers"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_loop_that_makes_its_env_in_the_run_has_the_scale_of_its_rewards_again(place, tmp_path):
    def loop(steps):
        evaluator = nbviz.Evaluator(lambda _: 0, Countdown, episodes=1)
        saver = save.Every(lambda path: path.touch())
        options = {"evaluator": evaluator, "directory": tmp_path, "resume": True, "show": False}
        with nbviz.Run([saver], **options) as run:
            if place in ("inside", "around"):
                wrap = gym.wrappers.NormalizeReward
                env = run.watch(scaled()) if place == "inside" else wrap(run.watch(Countdown()))
                drive(env, steps)
                return copy.copy(env.get_wrapper_attr("return_rms"))
            envs = gym.vector.AsyncVectorEnv([scaled])
            if place == "vector":
                envs = gym.wrappers.vector.NormalizeReward(envs)
            watched = run.watch(envs)
            watched.reset()
            for _ in range(steps):
                watched.step([0])
            running = envs.return_rms if place == "vector" else envs.get_attr("return_rms")[0]
            watched.close()
            return running

    first = loop(10)
    assert first.count > 7
    assert vars(loop(0)) == vars(first)
