"""TorchRL's envs, collectors and policies. Its own ``RewardSum`` gives the expected returns."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from mpe2 import simple_spread_v4
from tensordict.nn import TensorDictModule, TensorDictModuleBase, TensorDictSequential
from torch import nn
from torchrl import envs as rl
from torchrl import modules
from torchrl.collectors import Collector

import nbviz
from nbviz.core.internal import internal

pytestmark = pytest.mark.filterwarnings("ignore", "error:Evaluations are played", "error:So far")


def cartpole(*transforms, **options):
    return rl.TransformedEnv(rl.GymEnv("CartPole-v1", **options), rl.Compose(*transforms))


def q_actor(env, width=4, key="observation"):
    torch.manual_seed(0)
    return modules.QValueActor(nn.Linear(width, 2), in_keys=[key], spec=env.action_spec_unbatched)


def explorer(env, actor):
    return TensorDictSequential(actor, modules.EGreedyModule(env.action_spec, eps_init=0.5))


def collect(env, policy, frames=240, **options):
    collector = Collector(env, policy, frames_per_batch=frames // 2, total_frames=frames, **options)
    collector.set_seed(0)
    batches = [batch.clone() for batch in collector]
    collector.shutdown()
    return torch.cat(batches, dim=-1)


def own_returns(data):
    """In the order in which the episodes ended."""
    after = data["next"].reshape(-1, data.shape[-1]).transpose(0, 1)
    return after["episode_reward"][after["done"]].tolist()


def greedy_return(env, policy, seed):
    with rl.set_exploration_type(rl.ExplorationType.DETERMINISTIC), torch.no_grad():
        data = env.rollout(500, policy, auto_reset=False, tensordict=env.reset(seed=seed))
    return data["next", "reward"].sum().item()


def with_sums(env):
    return rl.TransformedEnv(env, rl.RewardSum(), auto_unwrap=False)


ENVS = {
    "single": lambda: cartpole(rl.RewardSum()),
    "bare batch": lambda: rl.SerialEnv(3, lambda: cartpole(rl.RewardSum())),
    "serial": lambda: with_sums(rl.SerialEnv(3, lambda: rl.GymEnv("CartPole-v1"))),
    "parallel": lambda: with_sums(
        rl.ParallelEnv(2, lambda: rl.GymEnv("CartPole-v1"), mp_start_method="fork")
    ),
    "scaled": lambda: cartpole(rl.RewardSum(), rl.RewardScaling(0, 0.1)),
    "skipping": lambda: cartpole(rl.FrameSkipTransform(2), rl.RewardSum()),
    "limited": lambda: cartpole(rl.RewardSum(), rl.StepCounter(7)),
}


@pytest.mark.parametrize("kind", ENVS)
def test_a_collector_gives_torchrls_own_returns_and_evaluations_replay(kind):
    env = ENVS[kind]()
    actor = q_actor(env)
    evaluator = nbviz.Evaluator(actor, every_steps=120, episodes=2)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        data = collect(run.watch(env), explorer(env, actor))
    assert run.history.episodes.episode_return.tolist() == own_returns(data) != []
    assert run.step == 240
    assert run.history.evaluations.step.tolist() == [0, 120, 240]
    assert internal(run.history).env_check.same is (None if env.batch_size else True)
    if kind != "limited":
        alone = ENVS["skipping" if kind == "skipping" else "single"]()
        expected = np.mean([greedy_return(alone, actor, seed) for seed in (0, 1)])
        assert run.history.evaluations.return_mean.tolist() == [expected] * 3
    if kind in ("single", "parallel", "skipping"):
        episode = nbviz.replay(run).episodes[0]
        assert episode.clip.frames == len(episode) + 1


def test_episodes_that_the_collector_cuts_off_are_counted():
    env = cartpole(rl.RewardSum())
    with nbviz.Run(show=False) as run:
        data = collect(run.watch(env), q_actor(env), 40, max_frames_per_traj=5)
    assert run.history.episodes.episode_return.tolist() == own_returns(data) == [5] * 8
    assert run.history.episodes.step.tolist() == list(range(5, 41, 5))


def test_a_gymnasium_vector_env_inside_is_counted_and_evaluated():
    options = {"vector_kwargs": {"autoreset_mode": "SameStep"}, "vectorization_mode": "sync"}
    env = rl.GymWrapper(gym.make_vec("CartPole-v1", 2, **options)).append_transform(rl.RewardSum())
    actor = q_actor(cartpole())
    with nbviz.Run(evaluator=nbviz.Evaluator(actor, episodes=2), show=False) as run:
        data = collect(run.watch(env), actor, 80)
    assert run.history.episodes.episode_return.tolist() == own_returns(data) != []
    assert 8 <= run.history.evaluations.return_mean.iloc[-1] <= 500


def test_the_same_seed_gives_the_same_weights_with_and_without_nbviz():
    def train(watched):
        env = cartpole(rl.VecNormV2(in_keys=["observation"]))
        torch.manual_seed(0)
        actor = modules.ProbabilisticActor(
            TensorDictModule(nn.Linear(4, 2), ["observation"], ["logits"]),
            in_keys=["logits"],
            distribution_class=modules.OneHotCategorical,
        )
        optimiser = torch.optim.SGD(actor.parameters(), 0.1)
        evaluator = nbviz.Evaluator(actor, every_steps=20, episodes=1, deterministic=False)
        with nbviz.Run(evaluator=evaluator if watched else None, show=False) as run:
            env = run.watch(env) if watched else env
            env.set_seed(0)
            for batch in Collector(env, actor, frames_per_batch=30, total_frames=90):
                optimiser.zero_grad()
                actor.get_dist(batch.clone()).log_prob(batch["action"]).mean().backward()
                optimiser.step()
        return torch.nn.utils.parameters_to_vector(actor.parameters())

    assert train(True).equal(train(False))


@pytest.mark.parametrize("batched", [False, True])
def test_an_evaluation_has_the_trainings_statistics_and_replays_after_they_move(batched):
    base = (
        rl.SerialEnv(2, lambda: rl.GymEnv("CartPole-v1")) if batched else rl.GymEnv("CartPole-v1")
    )
    norm = rl.VecNormV2(in_keys=["observation"], reduce_batch_dims=batched)
    env = rl.TransformedEnv(base, norm)

    def policy(data):
        return nbviz.Decision(0, q_values=data["observation"].flatten()[:2])

    with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=1), show=False) as run:
        run.watch(env).rollout(30, break_when_any_done=False)
        seen = run.evaluate().episodes[0].q_values
        right = cartpole(norm.frozen_copy()).reset(seed=0)["observation"]
        assert seen[0].tolist() == pytest.approx(right[:2].tolist())
        env.rollout(30, break_when_any_done=False)
    assert all(one.clip for one in nbviz.replay(run).data.embedded.values())


def test_the_exploration_mode_is_the_one_asked_for_and_values_are_kept():
    env = cartpole()
    actor = q_actor(env)
    policy = explorer(env, actor)
    with rl.set_exploration_type(rl.ExplorationType.RANDOM):
        [greedy] = nbviz.play(policy, env, seed=0).episodes
        assert rl.exploration_type() is rl.ExplorationType.RANDOM
    q_values = greedy.reasons["q_values"]
    first = actor(env.reset(seed=0))["action_value"]
    assert q_values[0].tolist() == pytest.approx(first.tolist())
    assert greedy.actions.tolist() == q_values.argmax(1).tolist()
    sampled = nbviz.play(policy, env, seed=0, episodes=3, deterministic=False).episodes
    assert any((e.actions != e.reasons["q_values"].argmax(1)).any() for e in sampled)


def test_a_policy_reads_the_keys_that_transforms_write_and_keeps_its_recurrent_state():
    torch.manual_seed(0)
    memory = modules.GRUModule(input_size=8, hidden_size=4, in_key="stack", out_key="embedding")
    stack = rl.CatFrames(2, dim=-1, in_keys=["observation"], out_keys=["stack"])
    env = cartpole(stack, rl.InitTracker(), memory.make_tensordict_primer())
    policy = TensorDictSequential(memory, q_actor(env, key="embedding"))
    [episode] = nbviz.play(policy, env, seed=3).episodes
    with torch.no_grad():
        expected = env.rollout(500, policy, auto_reset=False, tensordict=env.reset(seed=3))
    assert np.allclose(episode.reasons["q_values"], expected["action_value"], atol=1e-6)


def test_a_module_plays_on_a_gymnasium_env_and_a_plain_network_on_torchrls():
    actor = q_actor(cartpole(), key="state")
    network = next(part for part in actor.modules() if isinstance(part, nn.Linear))
    pairs = [(actor, "CartPole-v1"), (network, "CartPole-v1"), (network, cartpole())]
    first, *others = (nbviz.Evaluator(*pair, episodes=3).evaluate().returns for pair in pairs)
    assert all(one.tolist() == first.tolist() for one in others)


class Elsewhere(TensorDictModuleBase):
    """The meta device stands for a GPU. It holds no numbers, so the action is made on the CPU."""

    in_keys, out_keys = ("observation",), ("action",)

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 2, device="meta")

    def forward(self, data):
        assert data["observation"].is_meta
        return data.copy().clear_device_().set("action", torch.tensor([1, 0]))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_policy_reads_on_its_own_device_and_the_env_stays_on_the_cpu(device):
    stack = rl.CatFrames(1, dim=-1, in_keys=["observation"])
    env = cartpole(rl.RewardSum(), rl.StepCounter(50), stack, device=device)
    expected = nbviz.Evaluator(lambda _: 0, "CartPole-v1", episodes=3).evaluate().returns
    for place in (env, "CartPole-v1"):
        found = nbviz.Evaluator(Elsewhere(), place, episodes=3).evaluate().returns
        assert found.tolist() == expected.tolist()


class Dice(gym.Env):
    """Pays what the action is worth, so the return tells what the policy has seen."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        reward = float(np.sum(action)) * 2**self.steps
        return self.observation_space.sample(), reward, self.steps == 12, False, {}


class Chooser(nn.Module):
    def __init__(self, like, spec):
        super().__init__()
        self.shape, self.dtype, self.encode = like.shape, like.dtype, spec.encode
        self.sizes = np.array(spec.nvec if hasattr(spec, "nvec") else spec.space.n)
        self.weight = nn.Parameter(torch.rand(like.numel(), dtype=torch.float64))

    def forward(self, seen):
        assert (seen.shape, seen.dtype) == (self.shape, self.dtype)
        number = int(1000 * seen.flatten().double() @ self.weight)
        return self.encode(number % self.sizes)


@pytest.mark.parametrize("indices", [False, True])
@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Discrete(5),
        gym.spaces.MultiDiscrete([2, 3]),
        gym.spaces.Tuple([gym.spaces.Discrete(3)] * 2),
        gym.spaces.MultiBinary(3),
        gym.spaces.Box(0, 1, (), np.float64),
    ],
)
def test_a_module_sees_a_gymnasium_env_as_gymenv_shows_it(space, indices):
    torch.manual_seed(0)
    is_multiple = isinstance(space, gym.spaces.MultiDiscrete)
    actions = gym.spaces.MultiDiscrete([3, 2]) if is_multiple else gym.spaces.Discrete(3)
    env = rl.GymWrapper(Dice(space, actions), categorical_action_encoding=indices)
    chooser = Chooser(env.reset()["observation"], env.action_spec)
    actor = modules.Actor(chooser, spec=env.action_spec)
    found = nbviz.Evaluator(actor, lambda: Dice(space, actions), episodes=2).evaluate().returns
    assert found.tolist() == [greedy_return(env, actor, seed) for seed in (0, 1)]


def test_an_embedding_gets_the_index():
    torch.manual_seed(0)
    table = nn.Embedding(5, 3)
    actor = TensorDictModule(table, ["observation"], ["action"])
    env = Dice(gym.spaces.Discrete(5), gym.spaces.Discrete(3))
    policies = (actor, lambda state: table.weight[state].argmax())
    found, expected = (nbviz.Evaluator(one, env).evaluate().returns for one in policies)
    assert found.tolist() == expected.tolist()


def test_an_env_written_in_torchrl_with_continuous_actions():
    env = rl.TransformedEnv(rl.PendulumEnv(), rl.Compose(rl.RewardSum(), rl.StepCounter(10)))
    policy = TensorDictModule(lambda th: th.reshape(*th.shape, 1).sin(), ["th"], ["action"])
    with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=2), show=False) as run:
        data = collect(run.watch(env), policy, 40)
    assert run.history.episodes.episode_return.tolist() == pytest.approx(own_returns(data), 1e-5)
    assert run.history.evaluations.length_mean.tolist() == [10, 10]


def test_only_the_watched_env_in_an_open_run_counts():
    env = cartpole(first := rl.StepCounter(4))
    for _ in range(2):
        with nbviz.Run(show=False) as run:
            env = run.watch(env)
            env.rollout(3)
            copy.deepcopy(env).rollout(3)
            nbviz.play(q_actor(env), env)
            with pytest.warns(UserWarning, match="another process"):
                pickle.loads(pickle.dumps(env)).rollout(3)
        env.rollout(3)
        assert run.step == 3
    assert env.transform[0] is first


def test_mistakes_are_named():
    with nbviz.Run(show=False) as run, pytest.warns(UserWarning, match="through RewardScaling"):
        run.watch(rl.SerialEnv(2, lambda: cartpole(rl.RewardScaling(0, 0.1))))
    with pytest.raises(ValueError, match="Check its out_keys"):
        nbviz.play(TensorDictModule(nn.Linear(4, 2), ["observation"], ["move"]), cartpole())
    with pytest.raises(TypeError, match="policy comes first"):
        nbviz.play(cartpole(), q_actor(cartpole()))
    env = cartpole()
    run = nbviz.Run(evaluator=nbviz.Evaluator(q_actor(env), env, episodes=1), show=False)
    with run, pytest.raises(ValueError, match="given the training env"):
        run.watch(env)


@pytest.mark.parametrize("how", ["append", "wrap", "nest", "batch", "own env"])
def test_a_transform_of_observations_that_evaluations_lack_is_named(how):
    norm = rl.ObservationNorm(loc=0.0, scale=-1.0, in_keys=["observation"])
    env = rl.SerialEnv(2, cartpole) if how == "batch" else cartpole()
    evaluator = nbviz.Evaluator(q_actor(env), cartpole() if how == "own env" else None, episodes=1)
    lacking = pytest.warns(UserWarning, match="training env has ObservationNorm, and the eval")
    with lacking, nbviz.Run(evaluator=evaluator, show=False) as run:
        if how == "own env":
            env = run.watch(env.append_transform(norm))
        elif how == "append":
            env = run.watch(env).append_transform(norm)
        else:
            env = rl.TransformedEnv(run.watch(env), norm, auto_unwrap=how != "nest")
        env.rollout(3)
    assert internal(run.history).env_check.same is False


@pytest.mark.parametrize("size", [0, 2])
def test_single_numbers_of_the_tensordict_are_the_info(size):
    def make():
        return cartpole(rl.RewardScaling(0, 0.5, out_keys=["reward_half"]), rl.StepCounter(4))

    env = rl.SerialEnv(size, make) if size else make()
    evaluator, info = nbviz.Evaluator(q_actor(env), episodes=1), {"step_count": "max"}
    with nbviz.Run(evaluator=evaluator, info=info, show=False) as run:
        run.watch(env).rollout(8, break_when_any_done=False)
    values = run.history.metrics.groupby("name").value.agg(list)
    assert values["episode/reward_half"] == [2] * 2 * (size or 1)
    assert values["episode/step_count"] == [4] * 2 * (size or 1)
    assert values["eval/reward_half"] == [2, 2]


@pytest.mark.parametrize("what", ["reward", "observation"])
def test_a_nan_is_named_with_its_step(what):
    class Spoiled(gym.Wrapper):
        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            if self.env._elapsed_steps < 3:
                return observation, reward, *rest
            if what == "reward":
                return observation, np.nan, *rest
            return observation * np.nan, reward, *rest

    env = rl.GymWrapper(Spoiled(gym.make("CartPole-v1", max_episode_steps=3 + (what == "reward"))))
    told = pytest.warns(UserWarning, match=f"{what}, first seen at step 3 ")
    with told, nbviz.Run(show=False) as run:
        run.watch(env).rollout(5)


@pytest.mark.parametrize("size", [0, 2])
def test_frames_that_are_stacked_are_evaluated_before_the_env_has_been_reset(size):
    def make(size):
        base = rl.SerialEnv(size, cartpole) if size else rl.GymEnv("CartPole-v1")
        stack = rl.CatFrames(2, dim=-1, in_keys=["observation"])
        return rl.TransformedEnv(base, rl.Compose(stack, rl.RewardSum()))

    actor = q_actor(env := make(size), width=8)
    with nbviz.Run(evaluator=nbviz.Evaluator(actor, episodes=1), show=False) as run:
        data = collect(run.watch(env), actor, 80)
    assert run.history.episodes.episode_return.tolist() == own_returns(data) != []
    assert run.history.evaluations.return_mean.tolist() == [greedy_return(make(0), actor, 0)] * 2
    assert nbviz.replay(run).episodes[0].clip


def test_a_pettingzoo_env_inside_gives_the_teams_return_and_replays():
    env = rl.PettingZooWrapper(simple_spread_v4.parallel_env(max_cycles=3, continuous_actions=True))
    network = nn.Sequential(nn.Linear(18, 5), nn.Sigmoid())
    policy = TensorDictModule(network, [("agent", "observation")], [("agent", "action")])
    with nbviz.Run(evaluator=nbviz.Evaluator(policy, episodes=1), show=False) as run:
        data = collect(run.watch(env), policy, 6)
    expected = data["next", "agent", "reward"].reshape(2, -1).sum(1).tolist()
    assert run.history.episodes.episode_return.tolist() == pytest.approx(expected)
    assert nbviz.replay(run).episodes[0].clip.frames == 4


def test_rollouts_that_keep_cutting_episodes_short_are_told():
    with pytest.warns(UserWarning, match="reset before the env"), nbviz.Run(show=False) as run:
        env = run.watch(cartpole())
        for _ in range(30):
            env.rollout(2)
    assert run.history.episodes.empty
