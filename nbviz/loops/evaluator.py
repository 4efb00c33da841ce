"""Playing a policy apart from its training."""

from __future__ import annotations

from typing import Any

from gymnasium.vector import VectorEnv

from nbviz.adapters import envs
from nbviz.adapters.describe import describe
from nbviz.adapters.isolation import inference, stateful
from nbviz.adapters.policies import as_policy, check_policy, own_env
from nbviz.core import checks
from nbviz.core.context import PlayState, TrainState
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Evaluation
from nbviz.core.events import Need
from nbviz.loops import rollout
from nbviz.loops.stage import Stage
from nbviz.loops.vector_policy import VectorPolicy
from nbviz.loops.vector_rollout import VectorRollout, single_form


class Evaluator:
    """Scores a policy on the same seeds each time, without changing its training.

    >>> Evaluator(lambda observation: 0, "CartPole-v1", episodes=3).evaluate().lengths
    array([11, 10,  9])

    Args:
        policy: A function from observation to action or ``Decision``, a torch module, an agent
            or a Stable-Baselines3 model.
        env: An id, a factory, or an env or vector env that training does not use.
        every_steps: How often a ``Run`` evaluates, besides at its start and end.
        episodes: How many to play each time.
        max_steps: Where to cut an episode off. By default the env's own limit, or 1,000.
        seed: Of the first episode; the others count up from it.
        record: Film the episodes as they are played, for an env that does not repeat itself.
        episode_return: A key of the last ``info``, or a function of it, that gives the return.
        deterministic: ``False`` makes a Stable-Baselines3 model sample its actions.
        batched: On a vector env, whether a function or an agent takes the whole batch of
            observations. By default it does if it fails on a single one.
    """

    def __init__(
        self,
        policy: Any,
        env: envs.EnvSource,
        *,
        every_steps: int | None = None,
        episodes: int = 10,
        max_steps: int | None = None,
        seed: int = 0,
        record: bool = False,
        episode_return: rollout.ReturnReader | None = None,
        deterministic: bool = True,
        batched: bool | None = None,
    ) -> None:
        check_policy(policy)
        checks.choice("batched", batched, (None, True, False))
        self._every_steps = checks.optional_count("every_steps", every_steps)
        self._episodes = checks.count("episodes", episodes)
        self._max_steps = checks.optional_count("max_steps", max_steps)
        self._seed = checks.count("seed", seed, least=0)
        self._record = record
        rollout.check_return_reader(episode_return)
        self._episode_return = episode_return
        self._source = env
        with inference():  # Making an env may draw random numbers.
            self._env, _ = envs.resolve(env)
        self._info = describe(self._env)
        self._policy = as_policy(policy, self._env, deterministic=deterministic)
        self._policy_env = own_env(policy)
        self._replayed_on: tuple[EnvInfo, Any] = (self._info, env)
        self._vector: VectorRollout | None = None
        if isinstance(self._env, VectorEnv):
            with inference():
                if single := single_form(self._env):
                    with single() as sample:
                        self._replayed_on = (describe(sample), single)
            self._vector = VectorRollout(
                self._env,
                VectorPolicy(policy, self._policy, self._env, batched),
                repeats=single is not None,
                episode_return=episode_return,
                film=record,
            )
        elif batched:
            raise ValueError("batched=True is for a vector env. Pass one, or leave batched out.")

    def evaluate(self) -> Evaluation:
        """Play the episodes now."""
        stage = Stage.empty()
        stage.context.train = TrainState()
        return self._evaluate(stage, stage.context.train)

    def _refuse(self, training_env: Any) -> None:
        if training_env is self._source or envs.overlap(training_env, self._env):
            raise ValueError(
                "Evaluation was given the training env, and would reset it in mid-episode. "
                "Give it an env of its own: an id, a factory or a second instance."
            )

    def _evaluate(self, stage: Stage, train: TrainState) -> Evaluation:
        """Play inside a training: send the play hooks, and add the result to its history."""
        context = stage.context
        count = min(self._episodes, context._limits.episodes or self._episodes)
        cap = rollout.episode_cap(context, self._env, self._max_steps)
        try:
            with inference(stateful(self._policy, train._env)):
                play = rollout.begin_play(context, self._env, count)
                stage.send("on_play_begin")
                self._play(stage, play, cap)
                evaluation = Evaluation(
                    play.episodes,
                    train.step,
                    _time=train._time,
                    _deterministic=getattr(self._policy, "deterministic", None),
                )
                if Need.FRAME in stage.needs:
                    evaluation._frame = stage.dashboard.capture(play)
            if context.evaluation is not None:
                context.evaluation._frame = None
            context.evaluation = evaluation
            context.history._add_evaluation(evaluation)
            # Outside the above, so that a checkpoint sees the model just as training left it.
            stage.send("on_play_end")
        finally:
            context.play = None
        return evaluation

    def _play(self, stage: Stage, play: PlayState, cap: int) -> None:
        if self._vector is not None:
            self._vector.play(stage, play, seed=self._seed, cap=cap)
            return
        for seed in range(self._seed, self._seed + play._planned):
            rollout.play_episode(
                stage,
                self._env,
                self._policy,
                seed=seed,
                cap=cap,
                episode_return=self._episode_return,
                film=self._record,
            )
