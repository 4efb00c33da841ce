"""Training an agent in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from os import PathLike
from typing import Any

from nbviz.core import checks
from nbviz.core.env_names import ActionNames, ObservationNames
from nbviz.core.events import Callback
from nbviz.core.info import InfoArgument
from nbviz.core.internal import internal
from nbviz.dashboard.callback_list import as_callbacks
from nbviz.display.cell import running_cell
from nbviz.envs.api import EnvSource, check_env
from nbviz.envs.registry import library_of
from nbviz.evaluation.evaluator import Evaluator
from nbviz.evaluation.scenarios import Scenarios
from nbviz.policies.adapters import as_policy
from nbviz.policies.settings import agent_settings
from nbviz.policies.stores import has_files
from nbviz.run import arguments
from nbviz.run.folder_options import folder_options
from nbviz.run.run import Run
from nbviz.save.latest import Latest, note_trained

_EVALUATIONS = 10
_interrupted: list[tuple[str, object]] = []
"""The cell and the agent of a training that was just interrupted."""


def train(
    agent: Any,
    *,
    total_steps: int,
    callbacks: Iterable[Callback] | None = None,
    eval_every_steps: int | None = None,
    eval_episodes: int = 10,
    eval_env: EnvSource | Mapping[str, EnvSource | None] | None = None,
    eval_scenarios: Scenarios | Mapping[str, Scenarios] | None = None,
    eval_max_steps: int | None = None,
    eval_deterministic: bool = True,
    eval_batched: bool = False,
    record: bool = False,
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
) -> Run:
    """Train an agent or a Stable-Baselines3 model, with evaluations, and return the run.

    An interrupt ends the training cleanly, and the run is still returned, with a warning. In a
    notebook, training another agent later in that cell raises the interrupt. Arguments that are not
    listed here are those of :class:`Run`.

    Args:
        agent: Anything with ``env``, ``act(observation)``, ``learn(run)``, ``save(path)`` and
            ``load(path)``; or a Stable-Baselines3 model.
        total_steps: How many steps to train for, those before a resume included.
        eval_every_steps: How often to evaluate. By default ten times in the run.
        eval_episodes: The episodes of each evaluation; 0 for no evaluations.
        eval_env: An id, a factory or an env to evaluate on. By default a checked copy of the
            agent's. A dict of them by name, with ``None`` for that copy, gives several evaluation
            sets, of which the first is the main one.
        eval_scenarios: In place of ``eval_episodes``: a list of seeds, or of the ``options`` of
            ``reset``, each played once in every evaluation; or a dict of such lists by set.
        eval_max_steps: Where to cut an evaluation's episodes off.
        eval_deterministic: ``False`` makes a Stable-Baselines3 model sample its actions.
        eval_batched: The agent trains on a vector env, and its ``act`` takes the whole batch.
        record: Film evaluations as they are played, for an env that does not repeat itself.
        directory: A folder for the run, and for a checkpoint at each evaluation and at the end.
        resume: Load that checkpoint, rewind the run to its step and train on; or the step of an
            earlier checkpoint to do so with.
        config: Settings to keep beside the algorithm, its hyperparameters, the seed and the env.
    """
    checks.not_a_class("The agent", agent)
    _end_loop_of_seeds(agent)
    total_steps = checks.count("total_steps", total_steps)
    every_steps = checks.optional_count("eval_every_steps", eval_every_steps)
    every_steps = every_steps or max(1, total_steps // _EVALUATIONS)
    learn = _learner(agent)
    evaluators: dict[Any, Evaluator] = {}
    if checks.count("eval_episodes", eval_episodes, least=0):
        for set_name, (env, scenarios) in _sets(eval_env, eval_scenarios).items():
            evaluators[set_name] = Evaluator(
                agent,
                env,
                every_steps=every_steps,
                episodes=eval_episodes,
                scenarios=scenarios,
                max_steps=eval_max_steps,
                record=record,
                deterministic=eval_deterministic,
                batched=eval_batched,
            )
            if env is None:  # Now, since an agent's learn may watch it late, or not at all.
                evaluators[set_name].runner.copy_for_good(agent.env)
    evaluator = evaluators.get(None, evaluators or None)
    chosen = as_callbacks(callbacks)
    latest = None
    folder = folder_options(directory, resume, overwrite)
    if folder.path is not None and _can_save(agent, resume):
        latest = Latest(agent, folder.path, None if evaluator else every_steps, chosen)
        chosen = [latest, *chosen]
    run = Run(
        chosen,
        evaluator=evaluator,
        total_steps=total_steps,
        directory=directory,
        resume=resume,
        overwrite=overwrite,
        name=name,
        config=config,
        info=info,
        action_names=action_names,
        observation_names=observation_names,
        baseline=baseline,
        show=show,
        output=output,
    )
    state = internal(run)
    state.config.add(agent_settings(agent), as_defaults=True)
    if evaluator is None and not library_of(agent).is_model(agent):
        state.context.policy = as_policy(agent, agent.env)  # For the plots.
    try:
        with run:
            if not run.stopped:
                try:
                    with latest.learning() if latest else nullcontext():
                        learn(run)
                finally:
                    note_trained(agent, run.step)
    except KeyboardInterrupt:
        if not state.phase.has_begun:  # A folder that was only half taken up is no run to return.
            raise
        _interrupted[:] = [(cell, agent)] if (cell := running_cell()) else []
        if run.history.status == "interrupted":
            checks.warn(f"The training was interrupted at step {run.step:,} of {total_steps:,}.")
    return run


def _sets(envs: Any, scenarios: Any) -> dict[str | None, tuple[Any, Any]]:
    """Each set's env and scenarios, by its name. What is no dict serves all sets."""
    named = [arguments.set_names(one) for one in (envs, scenarios) if isinstance(one, Mapping)]
    if not named:
        return {None: (envs, scenarios)}
    if strays := [name for name in named[-1] if name not in named[0]]:
        raise ValueError(
            f"eval_scenarios has the set {strays[0]!r}, and eval_env has only {list(named[0])}. "
            "Add it there, with None for a copy of the training env."
        )
    return {name: (_of_set(envs, name), _of_set(scenarios, name)) for name in named[0]}


def _of_set(given: object, name: str | None) -> object:
    return given.get(name) if isinstance(given, Mapping) else given


def _end_loop_of_seeds(agent: object) -> None:
    """One press of stop ends a cell that trains one agent after another."""
    if _interrupted and _interrupted[0][0] != running_cell():
        _interrupted.clear()
    if _interrupted and _interrupted[0][1] is not agent:
        raise KeyboardInterrupt("An earlier training in this cell was interrupted.")


def _can_save(agent: object, resume: bool | int) -> bool:
    if not has_files(agent):
        lack = f"A {type(agent).__name__} has no save(path) and load(path)"
        if resume is not False and resume is not None:
            raise TypeError(f"{lack}, so its training cannot be resumed. Add those methods.")
        checks.warn(f"{lack}, so the run's folder will hold no checkpoint to resume from.")
    return has_files(agent)


def _learner(agent: Any) -> Callable[[Run], None]:
    if (library := library_of(agent)).is_model(agent):
        return library.learner(agent)
    if missing := [part for part in ("env", "act", "learn") if not hasattr(agent, part)]:
        raise TypeError(
            f"A {type(agent).__name__} is not an agent: it has no {' or '.join(missing)}. Pass one "
            "from nbviz.agents or Stable-Baselines3, or put your own loop in `with nbviz.Run():`."
        )
    check_env(agent.env)
    learn: Callable[[Run], None] = agent.learn
    return learn
