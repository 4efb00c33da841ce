"""Which metrics share a strip, and which get one when there are too many."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from nbviz.core.names import is_held_out, stem

_LIGHTNING_ENDINGS = ("_step", "_epoch")


def paired(names: Iterable[str]) -> list[list[str]]:
    """Names grouped by what they measure, in order of first appearance.

    >>> paired(["val_acc", "lr", "acc"])
    [['acc', 'val_acc'], ['lr']]
    >>> paired(["train_loss_step", "val_loss", "train_loss_epoch"])
    [['train_loss_step', 'train_loss_epoch', 'val_loss']]
    """
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_quantity(name), []).append(name)
    return [sorted(group, key=is_held_out) for group in groups.values()]


@lru_cache(maxsize=1024)
def _quantity(name: str) -> str:
    # Lightning counts a validation's steps apart, so those do not share the training's x axis.
    if stem(name) != name and not (is_held_out(name) and name.endswith("_step")):
        for ending in _LIGHTNING_ENDINGS:
            if name.endswith(ending):
                return stem(name).removesuffix(ending)
    return stem(name)


def fair_share(groups: list[list[str]], most: int) -> list[list[str]]:
    """Some of the groups, in their order. The first of each family comes before any second.

    >>> fair_share([["grad/a"], ["grad/b"], ["q1"], ["q2"], ["kl"]], 3)
    [['grad/a'], ['q1'], ['kl']]
    """
    if len(groups) <= most:
        return groups
    seen: Counter[object] = Counter()
    turns = []
    for name, *_ in groups:
        numberless = re.sub(r"\d+", "", name)
        family = re.split(r"[/_.]", stem(numberless))[0], seen[numberless]
        turns.append((seen[numberless], seen[family]))
        seen.update([numberless, family])
    chosen = sorted(range(len(groups)), key=turns.__getitem__)[:most]
    return [groups[index] for index in sorted(chosen)]
