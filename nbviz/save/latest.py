"""The checkpoint that ``train`` keeps, and resumes from."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import Callback
from nbviz.core.internal import internal
from nbviz.core.problems import LogWarnings
from nbviz.policies.adapters import own_env
from nbviz.policies.stores import store_for
from nbviz.save import restoring
from nbviz.save.checkpoint_directory import CheckpointDirectory
from nbviz.save.own_settings import keeping_settings
from nbviz.save.savers import Saver, folder_of
from nbviz.storage import checkpoints, sidecars
from nbviz.storage.checkpoints import LATEST, Checkpoint
from nbviz.storage.settings import read_settings

_NOTHING = -1
"""The step to rewind to so that not even the rows at step 0 stay."""
_trained: dict[int, int] = {}
"""By an agent's id, the step that its weights in memory are of."""


def note_trained(agent: object, step: int) -> None:
    with suppress(TypeError):  # A class with slots may allow no weak reference.
        if id(agent) not in _trained:
            weakref.finalize(agent, _trained.pop, id(agent), None)
        _trained[id(agent)] = step


class Latest(Callback):
    """Saves at each evaluation and at the end; in a run with none, about every ``every_steps``."""

    def __init__(
        self, model: object, run_folder: Path, every_steps: int | None, others: Sequence[Callback]
    ) -> None:
        self._store, self._folder = store_for(model), run_folder / checkpoints.FOLDER
        self._checkpoints = CheckpointDirectory(model, self._folder, LATEST, keep=1)
        self._model, self._env = model, own_env(model)
        self._every_steps = every_steps
        self._savers = [other for other in others if isinstance(other, Saver)]
        self._restored: Checkpoint | None = None
        self._due: float = math.inf
        self._unsaved = self._is_learning = self._lacks_buffer = False

    def restore(self, asked: int | None, reached: int) -> int:
        """Load the checkpoint at the step ``asked``, or the newest. Returns its step."""
        found = self._candidates()
        fitting = [checkpoint for checkpoint in found if asked in (None, checkpoint.step)]
        if fitting:
            self._restored = fitting[-1]
            self._rescue(self._restored.step, found)
            self._load(self._restored)
            return self._restored.step
        if reached == 0 and not asked:  # It was killed before its first checkpoint.
            return _NOTHING
        if not found:
            raise FileNotFoundError(
                f"The run has reached step {reached:,}, but {self._folder} holds no "
                "checkpoint to go on from. Put one back, or start again with overwrite=True."
            )
        steps = sorted({one.step for one in found}, key=lambda step: abs(step - (asked or 0)))
        raise ValueError(
            f"There is no checkpoint at step {asked:,}, so the agent cannot be rewound to it. "
            f"Pass the step of one: {', '.join(map(str, sorted(steps[:8])))}. "
            "To keep more of them, add save.Every(agent) to the callbacks."
        )

    @contextmanager
    def learning(self) -> Iterator[None]:
        """After an error the model may be broken, so the last good checkpoint stays."""
        self._unsaved = self._is_learning = True
        try:
            yield
        except Exception:
            self._unsaved = self._lacks_buffer = False
            raise
        finally:
            self._is_learning = False

    def on_train_begin(self, context: AgentContext) -> None:
        step, restored = context.train.step if context.train else 0, self._restored
        self._checkpoints.prepare(context, step)
        evaluated = context.evaluation is not None and context.evaluation.step == step
        if restored is not None and evaluated and not math.isnan(restored.return_mean):
            context.storage.as_evaluated = True
        if restored is not None and checkpoints.label_of(restored.path) != LATEST:
            # Another saver's name may hold the return of another set.
            is_scored = context.storage.as_evaluated
            table = context.history_data.evaluations
            self._save(context, table.last("return_mean") if is_scored else None)
        elif restored is None and self._every_steps is not None:
            self._save(context, None)
        self._schedule(step)

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval:
            self._save(context, internal(context.history).evaluations.last("return_mean"))

    def on_train_episode_end(self, context: AgentContext) -> None:
        if context.train and context.train.step >= self._due:
            self._schedule(context.train.step)
            self._save(context, None)

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        self.on_train_episode_end(context)

    def on_train_end(self, context: AgentContext) -> None:
        if self._unsaved:  # These weights were not evaluated, so their name has no return.
            self._save(context, None)
        lost = context.storage.lost
        if context.train and self._lacks_buffer and not (lost and lost(self._folder)):
            self._checkpoints.add_experience(context.train.step)  # Last, since it may take long.

    def _load(self, checkpoint: Checkpoint) -> None:
        experience = sidecars.read(checkpoint.path, sidecars.REPLAY_BUFFER)
        earlier, _ = read_settings(self._folder.parent, LogWarnings())
        with keeping_settings(self._model, earlier):
            restoring.load(self._store, checkpoint.path)
        restoring.load_statistics(self._env, checkpoint.path)
        self._store.refill(experience, is_current=_trained.get(id(self._model)) == checkpoint.step)
        note_trained(self._model, checkpoint.step)

    def _save(self, context: AgentContext, return_mean: float | None) -> None:
        if context.train and self._checkpoints.add(context, context.train.step, return_mean):
            self._unsaved = self._is_learning
            self._lacks_buffer = True

    def _rescue(self, step: int, found: Sequence[Checkpoint]) -> None:
        """Save the weights in memory if they were trained further, and no file has them."""
        # A Stable-Baselines3 model may have been trained outside nbviz, and counts for itself.
        own = max(_trained.get(id(self._model), 0), getattr(self._model, "num_timesteps", 0))
        if own <= step or any(checkpoint.step == own for checkpoint in found):
            return
        place = self._folder / checkpoints.REWOUND / "from-memory"
        rescued = CheckpointDirectory(self._model, place, "unsaved", keep=None)
        ahead = f"The agent has trained to step {own:,}, and resuming loads that of step {step:,}"
        try:
            rescued.save(own, None, None)
        except (OSError, RuntimeError) as error:
            raise OSError(
                f"{ahead}. Its weights cannot be saved first ({error}), so nothing was changed. "
                "Free some space, or save the agent elsewhere and resume with a new one."
            ) from error
        checks.warn(f"{ahead}. Its present weights were saved first, as {rescued.saved[-1].path}.")

    def _schedule(self, step: int) -> None:
        if self._every_steps is not None:
            self._due = (step // self._every_steps + 1) * self._every_steps

    def _candidates(self) -> list[Checkpoint]:
        """Any saver's checkpoint of this kind of model will do. The best choice comes last."""
        folders = {self._folder, *filter(None, map(folder_of, self._savers))}
        own = checkpoints.find(self._folder, LATEST)
        suffixes = {self._store.suffix, *(checkpoint.path.suffix for checkpoint in own)}
        newest = own[-1].step if own else math.inf
        others = [
            checkpoint
            for folder in sorted(folders)
            for checkpoint in checkpoints.find(folder)
            if checkpoints.label_of(checkpoint.path) != LATEST and checkpoint.step <= newest
            if checkpoint.path.suffix in suffixes or checkpoint.path.is_dir()
        ]
        return sorted([*others, *own], key=lambda checkpoint: checkpoint.step)
