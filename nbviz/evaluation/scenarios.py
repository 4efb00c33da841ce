"""What an evaluation's episodes start from, and whether they turn out to be different ones."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from nbviz.core import checks
from nbviz.core.episode import Episode
from nbviz.rollout.loop import Start

Scenarios: TypeAlias = Iterable[int | Mapping[str, Any]]
_FORM = 'a list of seeds, or of the options of reset, such as [{"week": 1}, {"week": 2}]'


def starts_of(scenarios: Scenarios, seed: int) -> tuple[Start, ...]:
    """Options get the seeds that count up from ``seed``.

    >>> [start.arguments() for start in starts_of([7, {"week": 2}], 0)]
    [{'seed': 7}, {'seed': 1, 'options': {'week': 2}}]
    """
    if hasattr(scenarios, "columns"):
        raise TypeError(f'scenarios is {_FORM}. For the rows of a table, pass to_dict("records").')
    if not isinstance(scenarios, Iterable) or isinstance(scenarios, str | Mapping):
        raise TypeError(f"scenarios is {_FORM}, not {scenarios!r:.60}.")
    starts = tuple(_start(one, seed + place) for place, one in enumerate(scenarios))
    if not starts:
        raise ValueError(f"scenarios is empty. Pass {_FORM}.")
    return starts


def began_otherwise(episodes: Sequence[Episode], starts: Sequence[Start]) -> bool:
    """Whether stored episodes are known to be of other scenarios."""
    if not episodes or any(episode.seed is None for episode in episodes):
        return False
    return repr([Start.of(episode) for episode in episodes]) != repr(list(starts))


def repeated(episodes: Sequence[Episode]) -> str | None:
    """A warning, if the env has drawn the same case for some episodes and others for the rest."""
    alike: dict[bytes, list[Episode]] = {}
    for episode in episodes:
        if episode.options is None:
            alike.setdefault(_course(episode, len(episode)), []).append(episode)
    most = max(alike.values(), key=len, default=[])
    others = (group[0] for group in alike.values() if group is not most)
    if len(most) < 2 or not any(_env_differs(most[0], other) for other in others):
        return None
    seeds = ", ".join(str(episode.seed) for episode in most[:10] if episode.seed is not None)
    return (
        f"{len(most)} of an evaluation's {len(episodes)} episodes are identical"
        f"{f' (seeds {seeds})' if seeds else ''}, so its mean counts that case {len(most)} times, "
        "and may miss others. If the env draws from a set of cases, list each one once as "
        "scenarios= (eval_scenarios= to train): a seed, or the options of reset."
    )


def _start(scenario: object, seed: int) -> Start:
    if isinstance(scenario, Mapping):
        return Start(seed, copy.deepcopy(dict(scenario)))
    if not isinstance(scenario, Integral):
        raise TypeError(f"scenarios is {_FORM}, and {scenario!r:.60} is neither.")
    return Start(checks.count("A scenario's seed", scenario, least=0))


def _course(episode: Episode, steps: int) -> bytes:
    """What the env gave, up to a step."""
    seen = episode.observation_rows if len(episode.observation_rows) else episode.checksums
    return np.asarray(seen[: steps + 1]).tobytes() + episode.rewards[:steps].tobytes()


def _env_differs(one: Episode, other: Episode) -> bool:
    """Whether they part before their actions do, as a policy that samples would make them."""
    pairs = enumerate(zip(one.actions, other.actions, strict=False))
    parted = (step for step, (ours, theirs) in pairs if repr(ours) != repr(theirs))
    steps = next(parted, min(len(one), len(other)))
    return _course(one, steps) != _course(other, steps)
