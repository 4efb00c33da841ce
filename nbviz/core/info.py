"""Which values of an env's ``info`` become curves, and one number of each for an episode."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.numbers import to_numpy

Reduction: TypeAlias = Literal["last", "sum", "mean", "min", "max"]
InfoArgument: TypeAlias = Mapping[str, Reduction | None] | None
Summaries: TypeAlias = dict[str, float]

TRAINING, EVALUATION = "episode/", "eval/"
"""What the metrics' names begin with."""
SUCCESS_KEYS, REWARD_TERMS = ("is_success", "success"), "reward_*"
_DEFAULTS: dict[str, Reduction] = {**dict.fromkeys(SUCCESS_KEYS, "last"), REWARD_TERMS: "sum"}
_DEEPEST, _MOST_KEYS, _LISTED = 3, 10_000, 20
_MAPPINGS = (dict, Mapping)  # The first is much quicker to check.
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class InfoRules:
    """A run's ``info`` argument. A nested entry is named ``outer/inner``.

    Attributes:
        ignores: Whether an ``info`` has only keys that are known to be of no interest. It is one
            call into C, so that a step with such an ``info`` costs next to nothing.
    """

    def __init__(self, given: InfoArgument = None) -> None:
        if given is not None and not (
            isinstance(given, Mapping) and all(isinstance(key, str) and key for key in given)
        ):
            raise TypeError(
                f"info must map keys or patterns of the env's info to how each is summarised, as "
                f'in info={{"cost": "sum"}}, but it is {given!r:.60}.'
            )
        for key, how in (given or {}).items():
            checks.choice(f"info[{key!r}]", how, (*get_args(Reduction), None))
        self._given = dict(given or {})
        defaults = {} if given is not None and not given else _DEFAULTS
        self._patterns = self._given | {k: v for k, v in defaults.items() if k not in self._given}
        self._ignored: set[object] = set()
        self._reductions: dict[str, Reduction | None] = {}
        self._found: dict[str, set[str]] = {TRAINING: set(), EVALUATION: set()}
        self._lacked: dict[str, set[str]] = {TRAINING: set(), EVALUATION: set()}
        self._warned = False
        self._earlier: dict[str, str] = {}
        self._renamed: dict[str, str] = {}
        self.ignores: Callable[[Iterable[object]], bool] = self._ignored.issuperset

    def reduction(self, name: str) -> Reduction | None:
        """That of the key itself, or else of the first pattern that matches."""
        if name not in self._reductions:
            matching = (p for p in self._patterns if fnmatchcase(name, p))
            pattern = name if name in self._patterns else next(matching, None)
            self._reductions[name] = None if pattern is None else self._patterns[pattern]
        return self._reductions[name]

    def in_use(self) -> dict[str, str]:
        """The reduction behind each curve so far. Any thread may call this."""
        found = sorted(self._found[TRAINING] | self._found[EVALUATION])
        return {name: str(self._reductions.get(name)) for name in found} | self._earlier

    def resume(self, earlier: Mapping[str, str]) -> None:
        """Go on from what was ``in_use``. A key with another reduction gets a curve of its own."""
        self._earlier = dict(earlier)
        for name, was in earlier.items():
            if name.endswith(f" ({was})"):  # It got that name here, at an earlier resume.
                continue
            if (how := self.reduction(name)) not in (was, None):
                self._renamed[name] = renamed = f"{name} ({how})"
                self._reductions[renamed] = how
                checks.warn(
                    f"This run's curve of info[{name!r}] is each episode's {was}, so its {how} is "
                    f"logged apart, as {TRAINING + renamed!r}. To go on with the first curve, pass "
                    f"info={{{name!r}: {was!r}}}."
                )

    def entries(
        self, info: Mapping[Any, Any], prefix: str = ""
    ) -> Iterator[tuple[str, Reduction, Any, Any]]:
        """Each wanted entry's name, reduction and value, and a vector env's mask for it."""
        for key, value in info.items():
            if not prefix and key in self._ignored:
                continue
            name = f"{prefix}{key}"
            if isinstance(value, dict):
                if self._reaches_into(name):
                    yield from self.entries(value, f"{name}/")
                    continue
            elif (how := self.reduction(name)) and not _is_mask(key, info):
                yield self._renamed.get(name, name), how, value, info.get(f"_{key}")
                continue
            may_matter = self.reduction(name) is not None or self._reaches_into(name)
            if (
                not (prefix or may_matter or key == "final_info")
                and len(self._ignored) < _MOST_KEYS
            ):
                self._ignored.add(key)

    def completed(self, own: Summaries, phase: str = TRAINING) -> Summaries:
        """An episode's summaries. The sum of a key that only others of its phase had is 0."""
        found, lacked = self._found[phase], self._lacked[phase]
        if not (own or found):
            lacked.update(SUCCESS_KEYS)
            return own
        found.update(own)
        lacked.update(key for key in SUCCESS_KEYS if key not in own)
        if not self._warned and (patchy := lacked & found):
            self._warned = True
            checks.warn(
                f"Only some episodes have info[{min(patchy)!r}], and the success rate is of those "
                "alone. Have the env give it at the end of every episode, False as well as True."
            )
        absent = sorted(found.difference(own))
        return {**own, **{name: 0.0 for name in absent if self.reduction(name) == "sum"}}

    def summarise(self, episodes: Sequence[Summaries]) -> Summaries:
        """Complete each episode of an evaluation, and return their means."""
        self._found[EVALUATION].update(*episodes)
        for own in episodes:
            own.update(self.completed(own, EVALUATION))
        names = dict.fromkeys(name for own in episodes for name in own)
        values = {name: [own[name] for own in episodes if name in own] for name in names}
        return {name: sum(numbers) / len(numbers) for name, numbers in values.items()}

    def warn_of_unmatched(self) -> None:
        """Call this once episodes have ended."""
        found = self._found[TRAINING] | self._found[EVALUATION]
        found |= {name for name, renamed in self._renamed.items() if renamed in found}
        unmatched = [
            pattern
            for pattern, how in self._given.items()
            if how and not any(n == pattern or fnmatchcase(n, pattern) for n in found)
        ]
        if unmatched:
            seen = [name for name in self._reductions if not name.startswith("_")][:_LISTED]
            checks.warn(
                f"No episode's info had a single number under {', '.join(map(repr, unmatched))}, "
                f"so there is no such curve. Choose info= from the env's keys: {seen}."
            )

    def _reaches_into(self, name: str) -> bool:
        depth = name.count("/") + 1
        return depth <= _DEEPEST and any(
            fnmatchcase(name, "/".join(pattern.split("/")[:depth]))
            for pattern, how in self._patterns.items()
            if how
        )


class InfoTally:
    """The wanted values of one episode's ``info``, so far."""

    def __init__(self, rules: InfoRules) -> None:
        self._rules = rules
        self._totals: dict[str, float] = {}
        self._counts: dict[str, int] = {}

    def add(self, info: object) -> None:
        if not isinstance(info, _MAPPINGS) or self._rules.ignores(info):
            return
        totals = self._totals
        for name, how, value, _ in self._rules.entries(info):
            if (number := float(value) if isinstance(value, _NUMBERS) else _number(value)) is None:
                continue
            if how == "mean":
                self._counts[name] = self._counts.get(name, 0) + 1
            if how == "last" or name not in totals:
                totals[name] = number
            elif how in ("sum", "mean"):
                totals[name] += number
            elif math.isnan(number) or (
                number < totals[name] if how == "min" else number > totals[name]
            ):
                totals[name] = number

    def summaries(self) -> Summaries:
        return {name: total / self._counts.get(name, 1) for name, total in self._totals.items()}


class BatchTally:
    """The same for envs that step together, whose ``info`` is a list, or a dict of arrays."""

    def __init__(self, rules: InfoRules, size: int) -> None:
        self._rules, self._size = rules, size
        self._rows: dict[int, InfoTally] = {}
        self._columns: dict[str, tuple[Reduction, Floats, NDArray[np.int64]]] = {}
        self._is_float: dict[str, bool] = {}
        self._warned = size == 1

    def add_each(self, infos: Sequence[Any], indices: Iterable[int]) -> None:
        """``infos`` are those of the envs in ``indices``."""
        try:
            if all(map(self._rules.ignores, infos)):
                return
        except TypeError:  # Some env's info is None.
            pass
        for index, info in zip(indices, infos, strict=False):
            if index not in self._rows:
                self._rows[index] = InfoTally(self._rules)
            self._rows[index].add(info)

    def add(self, info: Any, live: NDArray[np.bool_], reset: NDArray[np.bool_] | None) -> None:
        """A vector env's step. Those that were ``reset`` in it have theirs in ``final_info``."""
        if isinstance(info, list | tuple | np.ndarray):
            indices = live.nonzero()[0].tolist()
            own = [info[i] or {} for i in indices]
            self.add_each([one.get("final_info", one) for one in own], indices)
            return
        if not info or self._rules.ignores(info):
            return
        if reset is not None and "final_info" in info:
            self.add(info["final_info"], live & reset, None)
            live = live & ~reset
        for name, how, value, mask in self._rules.entries(info):
            if (numbers := _numbers(value, self._size)) is not None:
                self._check_type(name, numbers)
                rows = live if mask is None else live & to_numpy(mask).astype(bool, copy=False)
                self._add_column(name, how, numbers, rows)

    def summaries(self, index: int) -> Summaries:
        found = self._rows[index].summaries() if index in self._rows else {}
        for name, (how, totals, counts) in self._columns.items():
            if counts[index]:
                found[name] = float(totals[index] / (counts[index] if how == "mean" else 1))
        return found

    def restart(self, index: int) -> None:
        self._rows.pop(index, None)
        for how, totals, counts in self._columns.values():
            totals[index], counts[index] = _STARTS.get(how, 0.0), 0

    def _check_type(self, name: str, numbers: NDArray[Any]) -> None:
        is_float = numbers.dtype.kind == "f"
        if self._is_float.setdefault(name, is_float) != is_float and not self._warned:
            self._warned = True
            checks.warn(
                f"info[{name!r}] is sometimes an integer and sometimes a float. A vector env gives "
                "all its envs' values the type of the first, which cuts fractions off, so this "
                "curve may be wrong. Have the env always give a float: 0.0, not 0."
            )

    def _add_column(
        self, name: str, how: Reduction, numbers: NDArray[Any], rows: NDArray[np.bool_]
    ) -> None:
        if name not in self._columns:
            start = np.full(self._size, _STARTS.get(how, 0.0))
            self._columns[name] = how, start, np.zeros(self._size, dtype=np.int64)
        _, totals, counts = self._columns[name]
        if how == "last":
            np.copyto(totals, numbers, where=rows)
        else:
            _COMBINE.get(how, np.add)(totals, numbers, out=totals, where=rows)
        counts += rows


_STARTS = {"min": math.inf, "max": -math.inf}
_COMBINE: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}


def _is_mask(key: object, info: Mapping[Any, Any]) -> bool:
    return isinstance(key, str) and key.startswith("_") and key[1:] in info


def _number(value: object) -> float | None:
    numbers = _numbers(value, 1)
    return None if numbers is None else float(numbers[0])


def _numbers(value: Any, size: int) -> NDArray[Any] | None:
    """One number for each env, or ``None`` for anything else."""
    if not hasattr(value, "shape") or math.prod(value.shape) != size:
        return None
    array = to_numpy(value).reshape(size)
    if array.dtype == object:  # Gymnasium keeps numpy's booleans so, and None where one is absent.
        if not all(one is None or isinstance(one, _NUMBERS) for one in array):
            return None
        return array.astype(np.float64)
    return array if array.dtype.kind in "biuf" else None
