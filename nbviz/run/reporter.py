"""What a loop or a library's integration tells a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Need
from nbviz.core.info import InfoRules
from nbviz.envs.traits import Traits
from nbviz.evaluation.env_check import EnvChecker
from nbviz.run.abandoned import AbandonedEpisodes
from nbviz.run.config import RunConfig
from nbviz.run.counting import Ended
from nbviz.run.not_finite import NotFiniteAlarm


class Reporter(Protocol):
    """``internal(run)`` is one. Evaluations and drawing happen inside these calls."""

    context: AgentContext
    train: TrainState
    config: RunConfig
    """``config.add(settings)`` adds to the run's config at any time."""
    not_finite: NotFiniteAlarm
    abandoned: AbandonedEpisodes
    needs: Need
    """What the callbacks want kept of each episode."""

    @property
    def info(self) -> InfoRules:
        """Which values of the env's ``info`` to summarise for each episode."""

    def check_open(self) -> None:
        """Raise, unless the run has begun and not yet ended."""

    def adopt(
        self, env: object, traits: Traits, *, own_score: bool = False, obeys_stop: bool = False
    ) -> EnvChecker | None:
        """Take the training env. Returns what wants to see its first episode.

        ``own_score`` says that returns do not come from the rewards, and ``obeys_stop`` that the
        loop will end by itself after a stop.
        """

    def count_real_steps(self) -> None:
        """``adopt`` does this too: from now on the step is not the count of ``log`` calls."""

    def adopt_outer(self, env: object) -> None:
        """The training env lies inside further wrappers, of which ``env`` is the outermost."""

    def advance(self, steps: int) -> None:
        """Steps with which no episode ended. They count as steps only after ``adopt``."""

    def report(self, steps: int, ended: Iterable[Ended]) -> None:
        """Steps, and the episodes that ended with them."""

    def report_at_end(self, take: Callable[[], list[Ended]]) -> None:
        """Episodes that can only be reported once no more steps come."""

    def log(self, metrics: Mapping[str, float], step: int | None = None) -> None: ...

    def note(self, metrics: Mapping[str, float], step: int) -> None:
        """Metrics that nobody passed to ``run.log``. No hook hears of them."""

    def log_media(self, name: str, value: object, step: object, *, image: bool) -> None: ...

    def begin_iteration(self, iteration: int | None = None) -> None:
        """By default the next one."""

    def end_iteration(self) -> None: ...
