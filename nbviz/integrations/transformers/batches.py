"""Reading each batch of completions from TRL's GRPO and RLOO trainers, which have no such hook."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nbviz.core import checks
from nbviz.core.groups import Group, groups_of, weighted_sum
from nbviz.core.numbers import to_numpy

_GENERATE, _SCORE = "_generate_and_score_completions", "_calculate_rewards"
_UNREADABLE = (
    "nbviz cannot read this trainer's completions ({}), so it shows the curves alone. It reads "
    "those of GRPOTrainer and RLOOTrainer from trl 0.22 to 1.20."
)


class _Scored(NamedTuple):
    """What the reward functions of this process were given, and the scores of all processes."""

    prompts: Sequence[Any]
    completions: Sequence[Any]
    token_ids: Sequence[Sequence[int]]
    scores: Any


class BatchTap:
    """While a training runs, it lies around two of the trainer's methods."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._groups: list[Group] = []
        self._call: tuple[tuple[Any, ...], Any] | None = None
        self._shadowed: dict[str, object] = {}
        self._has_failed = False

    def attach(self) -> None:
        trainer = self._trainer
        if self._has_failed or not hasattr(trainer, "reward_funcs"):
            return
        for name, around in ((_GENERATE, self._generate), (_SCORE, self._score)):
            if not hasattr(trainer, name):
                self._give_up(f"it has no {name}")
                return
            self._shadowed[name] = vars(trainer).get(name)
            setattr(trainer, name, partial(around, getattr(trainer, name)))

    def detach(self) -> None:
        while self._shadowed:
            name, own = self._shadowed.popitem()
            delattr(self._trainer, name)
            if own is not None:
                setattr(self._trainer, name, own)

    def take(self) -> list[Group]:
        """Those generated since the last call. Each has the step that first trains on it."""
        groups, self._groups = self._groups, []
        return groups

    def _score(self, score: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        scores = score(*args, **kwargs)
        self._call = (*args, *kwargs.values()), scores
        return scores

    def _generate(self, generate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        is_training = self._trainer.model.training
        self._call = None
        batch = generate(*args, **kwargs)
        if is_training:
            try:
                self._groups += _groups(self._trainer, self._scored())
            except Exception as error:
                self._give_up(f"{type(error).__name__}: {error!s:.200}")
        return batch

    def _scored(self) -> _Scored:
        if self._call is None:
            raise LookupError(f"{_SCORE} was not called")
        (_, prompts, completions, token_ids, *_), scores = self._call
        return _Scored(prompts, completions, token_ids, scores)

    def _give_up(self, why: str) -> None:
        self._has_failed = True
        self.detach()
        checks.warn(_UNREADABLE.format(why))


def _groups(trainer: Any, scored: _Scored) -> list[Group]:
    scores = _as_typed(scored.scores).T
    count = scores.shape[1]
    # The trainer's log has the texts of all processes, and no secret that a tool has printed.
    logs = trainer._logs  # noqa: SLF001
    prompts, completions, advantages = (
        list(logs[name])[-count:] for name in ("prompt", "completion", "advantages")
    )
    is_whole = len(scored.completions) == count
    if is_whole and isinstance(completions[0], str) and not isinstance(scored.completions[0], str):
        prompts, completions = list(scored.prompts), list(scored.completions)  # It has no roles.
    # With tools, the trainer leaves their replies out of a length, and only it knows which.
    has_replies = getattr(trainer, "tools", None) or getattr(trainer, "rollout_func", None)
    ends = _end_tokens(trainer)
    return groups_of(
        prompts,
        completions,
        dict(zip(_told_apart(trainer.reward_func_names), scores, strict=True)),
        total=weighted_sum(list(scores), _as_typed(trainer.reward_weights).tolist()),
        advantages=advantages,
        tokens=list(map(len, scored.token_ids)) if is_whole and not has_replies else None,
        cut_off=[ids[-1] not in ends for ids in scored.token_ids] if is_whole else None,
        group_size=trainer.num_generations,
        step=trainer.state.global_step + 1,
    )


def _as_typed(tensor: Any) -> Any:
    """The shortest decimals that give these single-precision numbers: 0.1, not 0.10000000149."""
    return to_numpy(tensor).astype(str).astype(np.float64)


def _end_tokens(trainer: Any) -> set[int]:
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    return {tokenizer.eos_token_id, tokenizer.pad_token_id, *getattr(trainer, "eos_token_ids", ())}


def _told_apart(names: Sequence[str]) -> list[str]:
    """
    >>> _told_apart(["<lambda>", "length", "<lambda>"])
    ['<lambda>', 'length', '<lambda> 2']
    """
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return distinct
