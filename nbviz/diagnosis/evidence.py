"""What the checks read: a run's curves and episodes, and an env to try things on."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cached_property

import gymnasium as gym
import numpy as np

from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.core.completion_curves import curves_among
from nbviz.core.config import Config
from nbviz.core.context import TrainState
from nbviz.core.episode import Episode, Evaluation
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.diagnosis import charts, trials
from nbviz.diagnosis.advice import Learner
from nbviz.diagnosis.finding import Unchecked
from nbviz.diagnosis.returns import Curve, Level, rounding
from nbviz.diagnosis.trials import Trial
from nbviz.display import style
from nbviz.envs import history_envs
from nbviz.envs.api import EnvSource
from nbviz.envs.library import Env
from nbviz.envs.recipe import EnvRecipe
from nbviz.envs.traits import DEFAULT_STEP_CAP, traits_of
from nbviz.envs.views import view_in
from nbviz.readers.series import MissingSeriesError, series
from nbviz.rollout.loop import Start

NO_EPISODES = "It needs the episodes of evaluations, which nbviz.train and an Evaluator record."
_PASS_ENV = "Pass env= to diagnose: an id, a factory or an env like the run's."
_CONSTANT_SUM = "What one agent wins another loses, so the team's return says nothing of skill."
_OF_AN_AGENT = ("episode/return/", "eval/return/")
_SAMPLED = 5
_SEEDS = 30
_STALLED_SHARE, _STALLED_GAPS = 1 / 6, 3


class Evidence:
    """Everything is worked out when first asked for, and raises ``Unchecked`` if it is missing.

    Use it inside ``isolated``. ``agent`` has settings that the run's config may lack. ``cleanup``
    closes the envs that it makes.
    """

    def __init__(
        self,
        history: History,
        env: EnvSource | None,
        train: TrainState | None,
        agent: Config,
        cleanup: ExitStack,
    ) -> None:
        self.history, self._given, self._train = internal(history), env, train
        self._cleanup = cleanup
        self.evaluations = _curve(history, "eval_return")
        training = _curve(history, "return")
        stands_in = training and self.evaluations and _are_same(training, self.evaluations)
        self.training = None if stands_in and not len(self.history.episodes) else training
        self.learner = Learner(agent | self.history.config, self.last_step)

    @property
    def last_step(self) -> float:
        curves = (curve for curve in (self.training, self.evaluations) if curve)
        ends = [float(curve.steps[-1]) for curve in curves]
        return max([*ends, self._train.step if self._train else 0.0])

    @property
    def stalled_since(self) -> float | None:
        """The end of the last training episode, if the next one is unlike any in not ending."""
        if self.training is None or len(self.history.episodes) < trials.FEWEST_EPISODES:
            return None
        steps = self.history.episodes["step"]
        since = float(steps.max())
        longest = np.diff(np.sort(steps), prepend=0).max()
        least = max(_STALLED_SHARE * self.last_step, _STALLED_GAPS * longest)
        return since if self.last_step - since > least else None

    @property
    def has_completions(self) -> bool:
        return curves_among(self.history.metrics) is not None

    @property
    def quantity(self) -> str:
        """What the curves hold."""
        return "reward" if self.has_completions and not len(self.history.episodes) else "return"

    @property
    def training_points(self) -> str:
        """What to call them: a log with no episodes often holds means of many."""
        return "training returns" if len(self.history.episodes) else "logged training returns"

    @cached_property
    def played(self) -> list[Evaluation]:
        """A few evaluations whose episodes were kept, from the first to the last."""
        stored = self.history.played
        places = np.linspace(len(stored) - 1, 0, min(len(stored), _SAMPLED)).round()[::-1]
        return [stored[int(place)] for place in places if stored[int(place)].episodes]

    @property
    def last(self) -> Evaluation:
        if not self.played or self.played[-1] is not self.history.played[-1]:
            raise Unchecked(NO_EPISODES)
        return self.played[-1]

    @property
    def episodes(self) -> list[Episode]:
        return [episode for evaluation in self.played for episode in evaluation.episodes]

    @property
    def env(self) -> Env:
        if isinstance(found := self._env, str):
            raise Unchecked(found)
        return found

    @property
    def known_env(self) -> Env | None:
        return None if isinstance(self._env, str) else self._env

    @property
    def random(self) -> list[Trial]:
        """Random actions on the last evaluation's seeds, under the same step limit."""
        if isinstance(found := self._random, str):
            raise Unchecked(found)
        return found

    @property
    def known_random(self) -> list[Trial]:
        return [] if isinstance(self._random, str) else self._random

    @property
    def random_level(self) -> Level | None:
        """``None`` where there is none that compares with the run's returns."""
        returns = np.array([trial.episode_return for trial in self.known_random])
        usable = len(returns) and np.isfinite(returns).all() and not self.has_own_score
        return Level.of(returns) if usable else None

    @property
    def comparable_training(self) -> Curve | None:
        """The training curve, if it is of the task and the step limit that random actions get."""
        env, check = self.known_env, self.history.env_check
        longest = np.nan_to_num(self.history.episodes["length"]).max(initial=0)
        differs = (check and check.same is False) or (env and longest > self._cap(env))
        return None if differs or self.stalled_since else self.training

    @cached_property
    def has_own_score(self) -> bool:
        """Whether returns come from ``info``, and not from the rewards."""
        if not self.played:
            return self._train is not None and self._train.own_score
        pairs = np.array([(one.episode_return, one.rewards.sum()) for one in self.episodes])
        return not np.allclose(pairs[:, 0], pairs[:, 1], atol=1e-4, equal_nan=True)

    @property
    def is_team(self) -> bool:
        return any(name.startswith(_OF_AN_AGENT) for name in self.history.metrics)

    @cached_property
    def is_constant_sum(self) -> bool:
        """Whether agents win and lose, and yet their returns always add up to the same."""
        if not self.is_team:
            return False
        if tried := self.known_random:
            totals = [trial.episode_return for trial in tried]
            by_agent = list(zip(*(trial.agent_returns for trial in tried), strict=False))
        else:
            curves = filter(None, (self.training, self.evaluations))
            totals = [value for curve in curves for value in curve.values]
            tables = self.history.metrics.items()
            by_agent = [tuple(t["value"]) for name, t in tables if name.startswith(_OF_AN_AGENT)]
        if not (totals and by_agent):
            return False
        least = rounding(*np.concatenate(by_agent))
        # Where the same agent always wins, only a sum of 0 shows that the other pays for it.
        cancel = abs(totals[0]) < least or any(np.ptp(own) > least for own in by_agent)
        return bool(cancel and np.ptp(totals) < least)

    def require_a_shared_score(self) -> None:
        if self.is_constant_sum:
            raise Unchecked(_CONSTANT_SUM)

    @property
    def takes_wrappers(self) -> bool:
        """Whether Gymnasium's wrappers fit the env, as they don't PettingZoo's or TorchRL's."""
        return not self.is_team and (self.known_env is None or view_in(self.known_env) is None)

    def keep_best(self, on: str | None = None) -> str:
        """A space and a sentence, where ``save.Best`` would have had evaluations to go by."""
        if not self.history.played:
            return ""
        call = f"nbviz.save.Best(agent{f', on={on!r}' if on else ''})"
        return f" {call} among the callbacks keeps the weights from before the fall."

    @property
    def threshold(self) -> float | None:
        """The return at which Gymnasium's registry calls the env solved."""
        info = self.history.env_info
        spec = gym.registry.get((info.id if info else None) or self.history.env_id or "")
        return spec.reward_threshold if spec else None

    @property
    def is_improving(self) -> bool:
        """Whether the training return still rises in the second half."""
        curve = self.training
        if curve is None or len(curve.values) < 2 * trials.FEWEST_EPISODES or self.stalled_since:
            return False
        return curve.part(0.75, 1).above(curve.part(0.25, 0.75), 3)

    @property
    def has_learned(self) -> bool:
        """Whether any curve ends above its start, or above random actions."""
        level, curve = self.random_level, self.training
        if curve is not None and curve.part(0.75, 1).above(curve.part(0, 0.25), 3):
            return True
        if not self.played or not np.isfinite(returns := self.played[-1].returns).all():
            return False
        return Level.of(returns).above(level or Level.of(self.played[0].returns), 2)

    def returns_chart(self) -> Chart:
        chart = charts.over_training(self.quantity.capitalize())
        if self.training:
            self.training.draw(chart, "training", style.TRAINING)
        if self.evaluations:
            self.evaluations.draw(chart, "evaluation", style.EVALUATION)
        return chart

    @cached_property
    def _env(self) -> Env | str:
        if self._given is not None:
            return self._open(self._recipe())
        trained = self._train.env if self._train else None
        try:
            if history_envs.recall(self.history) is None and trained is not None:
                return self._open(EnvRecipe.copy_of(trained))
            if self.history.env_info is None:
                return f"The log does not describe its env. {_PASS_ENV}"
            return self._open(self._recipe())
        except Exception as error:  # The checks that need no env can still run.
            return str(error) if _PASS_ENV in str(error) else f"{error}. {_PASS_ENV}"

    def _recipe(self) -> EnvRecipe:
        found = history_envs.recipe_for(self.history, self._given, _PASS_ENV)
        return self._cleanup.enter_context(found)

    def _open(self, recipe: EnvRecipe) -> Env:
        """Never the user's own: stepping it would disturb a training, or add to its logs."""
        try:
            env: Env = self._cleanup.enter_context(recipe.open())
        except ValueError as error:
            raise ValueError(f"The env cannot be copied: {error}. {_PASS_ENV}") from error
        return env

    @cached_property
    def _random(self) -> list[Trial] | str:
        if isinstance(env := self._env, str):
            return env
        last = self.played[-1].episodes if self.played else []
        starts = [Start.of(one) for one in last if one.seed is not None or one.options]
        starts = starts or [Start(seed) for seed in range(_SEEDS)]
        statistics = last[0].normalization if last else ()
        try:
            return trials.play_at_random(env, starts, self._cap(env), statistics)
        except Exception as error:  # As where an action mask forbids some.
            return f"Playing random actions raised {error!r:.200}."

    def _cap(self, env: Env) -> int:
        cut_off = [len(one) for one in self.episodes if one.truncated]
        lengths = [len(one) for one in self.episodes] or self.history.episodes["length"]
        longest = int(np.nan_to_num(lengths, posinf=0).max(initial=0))
        if cut_off and max(cut_off) == longest:
            return longest
        return traits_of(env).step_limit or max(DEFAULT_STEP_CAP, longest)


def _curve(history: History, metric: str) -> Curve | None:
    try:
        steps, _, values = series(history, metric)
    except MissingSeriesError:
        return None
    known = np.isfinite(values) & np.isfinite(steps)
    return Curve(steps[known], values[known]) if known.any() else None


def _are_same(one: Curve, other: Curve) -> bool:
    return np.array_equal(one.steps, other.steps) and np.array_equal(one.values, other.values)


def stacked(rows: list[Floats]) -> Floats:
    """Blocks of observations as one. Those of another width than the first are left out."""
    rows = [block for block in rows if block.ndim == 2]
    kept = [block for block in rows if block.shape[1] == rows[0].shape[1]]
    return np.vstack(kept) if kept else np.empty((0, 0))


def observations_of(episodes: list[Episode]) -> Floats:
    return stacked([np.asarray(episode.observation_rows) for episode in episodes])
