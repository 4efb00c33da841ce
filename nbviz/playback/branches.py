"""What if it had done something else: an episode and its branches, as a replay of their own."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nbviz.core import checks
from nbviz.core.episode import Episode
from nbviz.core.history import HistoryData
from nbviz.core.links import strongly
from nbviz.envs import history_envs
from nbviz.envs.api import EnvSource
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import branch_actions
from nbviz.playback.data import EpisodeKey, PlayedEpisodes, ReplayData
from nbviz.playback.drawing import Drawer
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.fork import Fork
from nbviz.playback.origin import Origin, origin_of
from nbviz.playback.outcomes import BranchData, Outcomes
from nbviz.playback.progress_bar import Report
from nbviz.policies.adapters import check_policy, own_env
from nbviz.rollout.repeat import Diverged

_ASK = "Pass env= to replay: an id, a factory or an env like the evaluation's."
_NO_POLICY = (
    "The policy that played this episode is not at hand, so pass one as policy=. To use a "
    "checkpoint's weights, load them first with nbviz.save.restore(agent, path)."
)
_ONE_SAMPLE = "The env or the policy is stochastic, so each branch is one sample of many outcomes."
_OTHER_SCORE = (
    "The episode's return is the env's own score, and each branch's is the sum of its rewards."
)
_CUT_OFF = "A return that was cut off lacks the later rewards, which a prediction counts on."


class Question(NamedTuple):
    """The arguments of ``what_if``."""

    key: EpisodeKey
    step: int
    action: object = None
    policy: object = None


class Brancher:
    """Branches the episodes of one replay, with that replay's options.

    Args:
        env: The user's ``env=``. By default each episode's own.
        history: The run's, for episodes that come from its folder.
        home_of: For a replay of training episodes, the history that has each one's env.
    """

    def __init__(
        self,
        env: EnvSource | None = None,
        film: FilmOptions | None = None,
        drawer: Drawer | None = None,
        history: HistoryData | None = None,
        home_of: Callable[[int], HistoryData] | None = None,
    ) -> None:
        self._home_of = home_of
        self._env = env
        self._film = film or FilmOptions()
        self._drawer = drawer or Drawer(None)
        self._history = history
        origin = history and history.origin
        self._kept_alive = origin.policy() if isinstance(origin, Origin) else None

    def what_if(
        self, replay: ReplayData, question: Question, report: Report
    ) -> tuple[BranchData, str | None]:
        """With a warning, if the weights are not those that played the episode."""
        key = question.key
        episode = replay.source.render(key, lambda _: report(0, 1, 0.0))
        step = _checked_step(question.step, episode)
        own = origin_of(episode) if episode.origin else self._stored_origin(replay, key)
        own = replace(own, policy=strongly(own.policy()))
        origin = own if question.policy is None else _with_policy(own, question.policy)
        if origin.policy() is None:
            raise ValueError(_NO_POLICY)
        film = replace(self._film, stride=episode.clip.stride if episode.clip else None)
        film = replace(film, saliency=film.saliency and not origin.was_passed)
        with self._recipe(origin) as recipe, _explaining_divergence():
            fork = Fork(episode, step, origin, recipe)
            actions = branch_actions.to_take(question.action, fork.options, replay.env)
            branches = [
                fork.branch(action, film, partial(report, index, len(actions)))
                for index, action in enumerate(actions)
            ]
        for branch in branches:
            self._drawer.add_to(branch)
        first = copy.copy(episode)
        first.origin = own
        episodes = [first, *branches]
        names = [branch_actions.label(one, replay.env) for one in (fork.options.taken, *actions)]
        outcomes = Outcomes.of(episodes, names, step, replay.gamma, replay.env)
        weights = fork.policy.words(fork.departure)
        data = BranchData(
            replay.title,
            replay.env,
            {EpisodeKey(0, index): one for index, one in enumerate(episodes)},
            PlayedEpisodes(episodes),
            start=EpisodeKey(0, _first_other(names)),
            pinned=EpisodeKey(0, 0),
            labels=[replay.label(key), *(f"What if {name} at step {step:,}" for name in names[1:])],
            info=replay.info,
            gamma=replay.gamma,
            normalizer=replay.normalizer,
            outcomes=replace(outcomes, notes=[weights, *_caveats(fork, episode, origin, outcomes)]),
        )
        is_unexpected = fork.departure is not None and not origin.was_passed
        return data, weights if is_unexpected else None

    def _stored_origin(self, replay: ReplayData, key: EpisodeKey) -> Origin:
        """An episode from before a resume has the policy that the run goes on with."""
        history, curve = self._history, replay.curve
        if history is None or curve is None:
            return Origin()
        origin = Origin()
        if key.evaluation >= 0 and isinstance(history.origin, Origin):
            origin = replace(history.origin, step=int(curve.steps[key.evaluation]))
        if self._home_of is not None:  # No checkpoint has the weights, which changed as it went.
            home = self._home_of(key.evaluation)
            origin = replace(origin, env=None, home=home, step=None, episode_return=None)
        played = replay.source.episodes_of(key.evaluation)[: key.episode + 1]
        copies = list(map(copy.copy, played))
        origin.mark(copies)
        return origin_of(copies[-1])

    @contextmanager
    def _recipe(self, origin: Origin) -> Iterator[EnvRecipe]:
        source = origin.env if self._env is None else self._env
        if isinstance(source, EnvRecipe):
            yield source
            return
        history = origin.home or self._history
        if source is None and history is None:
            raise ValueError(
                "The env that this episode was played on is not at hand. Give it to the replay: "
                "nbviz.Replay(episodes, env)."
            )
        with history_envs.recipe_for(history or HistoryData(), source, _ASK) as recipe:
            yield recipe


def _with_policy(origin: Origin, policy: object) -> Origin:
    """The episode's own is played as it was, but for its weights."""
    check_policy(policy)
    passed = replace(origin, policy=strongly(policy), saved_models=(), was_passed=True)
    if policy is origin.policy():
        return passed
    return replace(passed, deterministic=True, batch=0, training_env=strongly(own_env(policy)))


def _checked_step(given: object, episode: Episode) -> int:
    step = checks.count("step", given, least=0)
    if episode.frames_only:
        raise ValueError("This is a logged clip, with no actions, so it cannot be branched.")
    if not episode.has_start:
        raise ValueError(
            "No seed repeats this episode, so it cannot be branched. Play the policy on a single "
            "env, with nbviz.play(policy, env, seed=...)."
        )
    if step >= len(episode):
        raise ValueError(
            f"step must be from 0 to {len(episode) - 1:,}, where this episode chose its actions, "
            f"not {step:,}."
        )
    return step


@contextmanager
def _explaining_divergence() -> Iterator[None]:
    try:
        yield
    except Diverged as error:
        raise ValueError(
            f"The env does not repeat this episode ({error}), so a branch would not start from its "
            "state. The env must be the one that played it, and reset(seed=...) must fix all that "
            "is random in it."
        ) from None


def _first_other(actions: list[str]) -> int:
    """The first branch that does not take the episode's own action, if there is one."""
    return next((index for index, action in enumerate(actions) if action != actions[0]), 1)


def _caveats(fork: Fork, episode: Episode, origin: Origin, outcomes: Outcomes) -> list[str]:
    is_sum = math.isclose(episode.episode_return, episode.rewards.sum(), abs_tol=1e-6)
    is_cut = any(not (row.terminated or math.isnan(row.predicted)) for row in outcomes.rows)
    caveats = {
        _ONE_SAMPLE: fork.had_chance,
        _OTHER_SCORE: not (is_sum or origin.episode_return or math.isnan(episode.episode_return)),
        _CUT_OFF: is_cut,
    }
    return [words for words, holds in caveats.items() if holds]
