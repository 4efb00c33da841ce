"""One training, from the inside of the user's loop."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nbviz.comparison.baselines import baselines_of
from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.env_names import ActionNames, EnvNames, ObservationNames
from nbviz.core.episode import Evaluation
from nbviz.core.events import Callback
from nbviz.core.groups import groups_of
from nbviz.core.history import History
from nbviz.core.info import InfoArgument, InfoRules
from nbviz.core.internal import Public, internal
from nbviz.core.numbers import to_scalar
from nbviz.core.signals import SIGNALS
from nbviz.core.text import short
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.display.viewers import choose_viewer
from nbviz.envs.api import Steppable
from nbviz.envs.sandbox import is_in_copy
from nbviz.evaluation.evaluator import Evaluator
from nbviz.rollout.returns import ReturnReader, check_return_reader
from nbviz.run import arguments, columns, logged_evaluation, open_runs
from nbviz.run.folder_options import folder_options
from nbviz.run.state import RunState
from nbviz.run.watched_env import watch

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

EnvT = TypeVar("EnvT", bound="Steppable")

_IDLE_PASSES = 1_000
_NO_STEPS = (
    "run.steps() goes round, but no step has been reported, so it may never end. Step the env "
    "that run.watch returns, as in env = run.watch(env), or call run.advance()."
)


class Run(Public[RunState]):
    """A context manager around one training. Your loop reports to it, and it does the rest.

    >>> with Run(show=False) as run:
    ...     for epoch in run.iterations(3):
    ...         run.log(loss=1 / (epoch + 1))
    >>> run.history.metrics["step"].tolist()
    [1, 2, 3]

    Args:
        callbacks: Plots, logs, savers, limits and your own. The default dashboard appears
            unless they hold a ``Plot``.
        evaluator: Evaluates on entering, on its schedule, and at the end. A dict of them by
            name gives several evaluation sets, of which the first is the main one.
        total_steps: The step at which ``iterations`` and ``steps`` end.
        directory: A folder to keep the run in. With none, nothing is written.
        resume: Continue the run in ``directory``; or the step to rewind it to first.
        overwrite: Replace the run in ``directory``.
        name: Shown in the progress line and in comparisons.
        config: The settings to keep with the run: a mapping, a namespace or a dataclass.
        info: Keys or patterns of the env's ``info``, each with ``"last"``, ``"sum"``, ``"mean"``,
            ``"min"`` or ``"max"``, for the metrics ``episode/<key>`` and ``eval/<key>``. They add
            to ``is_success``, ``success`` and ``reward_*``. ``{}`` follows none.
        action_names: One for each discrete action, or a dict of some. Agents whose actions differ
            take a dict of those by agent.
        observation_names: One for each number of an observation, or for each of its columns. A
            ``Dict`` observation also takes a dict of those by part.
        baseline: Earlier runs to draw behind this one: anything that :func:`compare` takes. A dict
            may also hold numbers, and policies, which are played once on each evaluation set.
        show: ``False`` shows nothing.
        output: An ``ipywidgets.Output`` to show in.
    """

    def __init__(
        self,
        callbacks: Iterable[Callback] | None = None,
        *,
        evaluator: Evaluator | Mapping[str, Evaluator] | None = None,
        total_steps: int | None = None,
        directory: str | PathLike[str] | None = None,
        resume: bool | int = False,
        overwrite: bool = False,
        name: str | None = None,
        config: object = None,
        info: InfoArgument = None,
        action_names: ActionNames | None = None,
        observation_names: ObservationNames | None = None,
        baseline: object = None,
        show: bool = True,
        output: Any = None,
    ) -> None:
        callbacks = as_callbacks(callbacks)
        runners = arguments.runners_of(evaluator)
        baselines = arguments.baselines(baseline, evaluates=bool(runners))
        names = EnvNames(action_names, observation_names)
        context = AgentContext(info=InfoRules(info), names=names)
        context.history_data.baselines = baselines.numbers
        if baselines.earlier_runs is not None:
            context.baselines = baselines_of(baselines.earlier_runs)
        if name is not None:
            internal(context.history).name = str(name)
        self._internal = RunState(
            context,
            callbacks,
            choose_viewer(show, output),
            folder_options(directory, resume, overwrite),
            runners=runners,
            baselines=baselines.policies,
            total_steps=checks.optional_count("total_steps", total_steps),
        )
        self._internal.config.add(config)
        self._internal.arguments = {
            "callbacks": callbacks,
            "evaluator": evaluator,
            "total_steps": total_steps,
            "name": name,
            "config": self._internal.history.config,
            "info": info,
            "action_names": action_names,
            "observation_names": observation_names,
            "baseline": baseline,
            "show": show,
            "output": output,
        }

    @property
    def history(self) -> History:
        """The results so far."""
        return self._internal.context.history

    @property
    def figure(self) -> Figure:
        """The dashboard as a matplotlib figure, up to date whether or not it is shown."""
        return self._internal.dashboard.figure()

    @property
    def step(self) -> int:
        """The steps reported so far; where nothing reports steps, the count of ``log`` calls."""
        return self._internal.train.step

    @property
    def total_steps(self) -> int | None:
        """The step at which the run ends, if it has one."""
        return self._internal.train.total_steps

    @property
    def stopped(self) -> bool:
        """Whether the loop should end: ``stop()`` was called, or ``total_steps`` is reached."""
        state = self._internal
        state.reporter.knows_of_stop = state.context.stopped
        total = state.train.total_steps
        return state.context.stopped or (total is not None and state.train.step >= total)

    def stop(self) -> None:
        """Ask the loop to end."""
        self._internal.context.stop()

    def watch(self, env: EnvT, *, episode_return: ReturnReader | None = None) -> EnvT:
        """The env or vector env, wrapped so that it reports its steps and episodes.

        ``episode_return`` is a key of an episode's last ``info``, or a function of that ``info``,
        for an env that keeps its own score.
        """
        if self._internal.phase.has_begun:
            self._internal.phase.check_open()
        check_return_reader(episode_return)
        watched: EnvT = watch(env, self._internal.reporter, episode_return)
        return watched

    def advance(self, n: int = 1) -> None:
        """Report ``n`` steps of a simulator that ``watch`` cannot wrap."""
        steps = n if type(n) is int and n >= 0 else checks.count("n", to_scalar("n", n), least=0)
        self._internal.reporter.steps.make_real()
        self._internal.reporter.advance(steps)

    def log_episode(self, episode_return: ArrayLike, length: ArrayLike) -> None:
        """Report one finished episode, at ``run.step``.

        Where nothing reports steps, the episodes are taken to follow each other.
        """
        self._internal.reporter.report_alone(arguments.one_episode(episode_return, length))

    def log_episodes(
        self, returns: ArrayLike, lengths: ArrayLike, steps: ArrayLike | None = None
    ) -> None:
        """Report many finished episodes, as arrays of any shape. Masked ones are left out.

        ``steps`` are those at which they ended. By default that is ``run.step``; where nothing
        reports steps, the episodes are taken to follow each other.
        """
        self._internal.phase.check_open()
        self._internal.reporter.report_many(*columns.episode_columns(returns, lengths, steps))

    def log(
        self,
        values: Mapping[str, object] | None = None,
        /,
        *,
        step: ArrayLike | None = None,
        **named: object,
    ) -> None:
        """Record numbers by name. A list, array or tensor is logged as its mean.

        ``step`` defaults to ``run.step``. With an array of steps, each value has a number, or a
        row to average, for each of them.
        """
        if is_in_copy():  # An env that logs as it steps means the training.
            return
        self._internal.phase.check_open()
        if values is not None:
            named = {**arguments.by_name(values), **named}
        if step is not None and not (type(step) is int and 0 <= step < columns.MOST_STEPS):
            if columns.is_several(step):
                self._internal.reporter.log_many(*columns.metric_columns(named, step))
                return
            step = columns.one_step(step)
        metrics = {
            name: value if type(value) is float else to_scalar(f"The metric {name!r}", value)
            for name, value in named.items()
        }
        self._internal.reporter.media.hint_at_images(named)
        self._internal.reporter.log(metrics, step)

    def log_completions(
        self,
        prompts: Iterable[object],
        completions: Iterable[object],
        rewards: object,
        *,
        advantages: ArrayLike | None = None,
        tokens: ArrayLike | None = None,
        cut_off: ArrayLike | None = None,
        step: int | None = None,
    ) -> None:
        """Record a batch of a language model's completions, as one point of the reward curve.

        >>> with Run(show=False) as run:
        ...     run.log_completions(["2+2="] * 2, ["4", "5"], {"right": [1, 0], "short": [1, 1]})
        >>> run.history.completions["reward"].tolist()
        [2.0, 1.0]

        Args:
            prompts: One for each completion. Neighbours with one prompt are a group.
            completions: Each is text or a list of chat messages, as a prompt is.
            rewards: A number for each completion; or a dict of such lists by the name of each
                reward function, which are summed. ``None`` or NaN is no score.
            advantages: One for each completion.
            tokens: Each completion's length. Without it, lengths are in characters.
            cut_off: For each completion, whether it ran into the limit on length.
            step: By default ``run.step``; where nothing reports steps, the count of batches.
        """
        if is_in_copy():
            return
        self._internal.phase.check_open()
        if step is not None:
            step = columns.one_step(step)
        groups = groups_of(
            prompts, completions, rewards, advantages=advantages, tokens=tokens, cut_off=cut_off
        )
        self._internal.reporter.log_completions(groups, step)

    def log_evaluation(
        self,
        returns: ArrayLike | None = None,
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        step: ArrayLike | None = None,
        frames: Iterable[object] | None = None,
        fps: float = 30,
    ) -> None:
        """Record an evaluation that was played elsewhere. It replaces the latest, if of its step.

        >>> with Run(show=False) as run:
        ...     run.log_evaluation([1.0, 3.0], step=100)
        ...     run.log_evaluation(mean=5.0, std=0.5, step=200)
        >>> run.history.evaluations["return_mean"].tolist()
        [2.0, 5.0]

        Args:
            returns: One for each episode.
            mean: Their mean, in place of ``returns``.
            std: Their standard deviation, beside ``mean``.
            step: Of the training. By default ``run.step``.
            frames: Its clip: pictures as ``log_image`` takes them, or texts.
            fps: The clip's frames a second.
        """
        self._internal.phase.check_open()
        if step is not None:
            step = columns.one_step(step)
        logged = logged_evaluation.logged(returns, mean, std, frames, fps)
        self._internal.reporter.log_evaluation(logged, step)

    def log_histogram(self, name: str, values: object, *, step: int | None = None) -> None:
        """Record the distribution of a list, array or tensor, or of several such as parameters."""
        self._internal.reporter.log_media(name, values, step, image=False)

    def log_image(self, name: str, image: object, *, step: int | None = None) -> None:
        """Record a picture: an array, a tensor, a Pillow image or a matplotlib figure.

        Channels may come first or last. Bytes, and numbers from 0 to 1, are shown as they are.
        """
        self._internal.reporter.log_media(name, image, step, image=True)

    def watch_model(self, module: object, *, name: str | None = None) -> None:
        """Sample a torch module's updates, and log three metrics for each of its layers.

        They are ``model/grad_norm/<layer>``, ``model/update_ratio/<layer>`` and
        ``model/dormant/<layer>``. A built-in agent or a Stable-Baselines3 model stands for its
        networks. ``name`` goes before the layers' names, to tell several modules apart.
        """
        self._internal.phase.check_open()
        self._internal.reporter.models.watch(module, name)

    def iterations(self, n: int | None = None) -> Iterator[int]:
        """Yield 0, 1, … until ``n``, a stop or ``total_steps``, and send the iteration events."""
        self._internal.phase.check_open()
        return self._iterate(checks.optional_count("n", n, least=0))

    def steps(self) -> Iterator[int]:
        """Yield ``run.step`` until a stop or ``total_steps``."""
        state = self._internal
        first = self.step
        requests = state.reporter.writer.requests if state.reporter.writer else None
        if requests is not None:
            requests.loop_has_passes = True
        for passes in itertools.count():
            state.phase.check_open()
            if requests is not None and requests.pending:
                requests.heed()
            if self.stopped:
                return
            if passes == _IDLE_PASSES and self.step == first:
                checks.warn(_NO_STEPS)
            yield state.train.step

    def evaluate(self) -> Evaluation:
        """Evaluate every set now, apart from the schedule, and return the main one's result."""
        return self._internal.reporter.evaluate()

    def refresh(self) -> None:
        """Redraw and show what is stale now, whatever the time budget says."""
        self._internal.phase.check_open()
        self._internal.dashboard.refresh()
        SIGNALS.deliver()

    def start(self) -> Self:
        """Begin, as ``with`` does, for code that cannot be indented or that spans cells.

        A run that is never finished ends when Python exits, or when a new run takes its folder.
        """
        self._internal.begin()
        open_runs.keep_until_finished(self._internal)
        return self

    @SIGNALS.entrance
    def finish(self) -> None:
        """End, as leaving ``with`` does. It does nothing to a run that has ended."""
        if not self._internal.phase.has_begun:
            self._internal.phase.check_open()
        self._internal.end(None)

    def __enter__(self) -> Self:
        self._internal.begin()
        return self

    @SIGNALS.entrance
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._internal.end(error)

    def __repr__(self) -> str:
        history = self._internal.history
        parts = [f"{self.step:,} steps"]
        if len(history.episodes):
            parts.append(f"{len(history.episodes):,} episodes")
        if len(history.evaluations):
            parts.append(f"last evaluation {short(history.evaluations.last('return_mean'), 4)}")
        return f"<Run{f' {history.name}' if history.name else ''}: {', '.join(parts)}>"

    def _iterate(self, n: int | None) -> Iterator[int]:
        state = self._internal
        state.train.iterations = n
        for iteration in itertools.count() if n is None else range(n):
            state.phase.check_open()
            if self.stopped:
                return
            state.reporter.begin_iteration(iteration)
            yield iteration
            state.reporter.end_iteration()
