"""Which runs belong together, and what each group is called."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from nbviz.comparison.sources import Member, RunCache, Source, as_sources, expanded
from nbviz.readers.finding import natural_key, reader_for_name

Groups: TypeAlias = Source | Iterable[Source] | Mapping[Any, Source | Iterable[Source]]

_CONFIG_FILES = ("params.json", "config.json")  # Ray Tune's and Spinning Up's.
_NOT_SET = "(not set)"
# The "-3" of "dqn-3", or "_seed3" or "_s3", but not the end of "lr-0.3" or of "lr-1e-3".
_SEED = re.compile(r"(?:^|[-_ ])(?:seed[-_= ]?|s)?(?<!\de-)\d+$", re.IGNORECASE)


@dataclass
class Group:
    label: str
    members: list[Member] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """Why a path or a pattern gave no run."""
    problems: list[str] = field(default_factory=list)
    """Why a run's settings are not known."""


class Grouping:
    """The groups that a user asked for. ``find`` may be called again as the logs change."""

    def __init__(self, groups: Groups, by: str | Sequence[str] | None = None) -> None:
        self._keys = _as_keys(by)
        self._cache = RunCache()
        self._labelled = isinstance(groups, Mapping)
        if isinstance(groups, Mapping):
            self._wanted = [
                (str(label), as_sources(given, f"The group {label!r}"))
                for label, given in groups.items()
            ]
            if twice := [label for label, n in Counter(map(str, groups)).items() if n > 1]:
                raise ValueError(f"Two groups are both called {twice[0]!r}. Rename one.")
        else:
            self._wanted = [("", [source]) for source in as_sources(groups, "groups")]
        if not self._wanted:
            raise ValueError("There is nothing to compare. Name at least one run.")
        if empty := [label for label, sources in self._wanted if not sources]:
            raise ValueError(f"The group {empty[0]!r} is an empty list. Give it at least one run.")

    def find(self) -> list[Group]:
        groups = [self._group(label, sources) for label, sources in self._wanted]
        if not self._labelled:
            groups = _pooled(groups) if self._keys else _unlabelled(groups)
        if self._keys:
            groups = [part for group in groups for part in self._split(group, len(groups) > 1)]
        for group in groups:  # A run that is named twice is still one seed.
            group.members = list({member.identity: member for member in group.members}.values())
        return groups

    def _group(self, label: str, sources: list[Source]) -> Group:
        group = Group(label)
        for source in sources:
            try:
                group.members += self._cache.members(source)
            except FileNotFoundError as error:
                group.absent.append(str(error))
        if not self._labelled and isinstance(sources[0], str | os.PathLike):
            group.label = os.fspath(sources[0])
        return group

    def _split(self, group: Group, prefixed: bool) -> list[Group]:
        configs = {member: _config(member, group.problems) for member in group.members}
        known = {key for config in configs.values() for key in config}
        unknown = [key for key in self._keys if key not in known and key != "name"]
        if unknown and known:
            raise ValueError(
                f"No run's config has the key {unknown[0]!r}. Group by 'name', or by one of: "
                f"{', '.join(map(repr, sorted(known)[:40]))}."
            )
        if unknown and group.members:
            group.absent += group.problems or [
                f"Grouping by {unknown[0]!r} needs a {' or '.join(_CONFIG_FILES)} in each run's "
                "folder, and no run has one. Group by 'name', or give each group a label."
            ]
            group.members = []
        if not group.members:
            return [group]
        stems = dict(zip(configs, _shortest([_stem(member) for member in configs]), strict=True))
        parts: dict[str, Group] = {}
        order: dict[str, list[tuple[int, float | str]]] = {}
        for member, config in configs.items():
            values = {
                key: config.get(key, _NOT_SET) if key in known else stems[member]
                for key in self._keys
            }
            words = [f"{key}={v}" if key in known else str(v) for key, v in values.items()]
            label = ", ".join([group.label] * prefixed + words)
            parts.setdefault(label, Group(label)).members.append(member)
            order[label] = [
                (0, v) if isinstance(v, int | float) else (1, natural_key(v))
                for v in values.values()
            ]
        ordered = [parts[label] for label in sorted(parts, key=order.__getitem__)]
        ordered[0].absent, ordered[0].problems = group.absent, group.problems
        return ordered


def _as_keys(by: str | Sequence[str] | None) -> list[str]:
    keys: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(key, str) for key in keys):
        raise TypeError(f"by must be a config key, a list of them or 'name', not {by!r:.60}.")
    return keys


def _pooled(groups: list[Group]) -> list[Group]:
    members = [member for group in groups for member in group.members]
    return [Group(groups[0].label, members, [cause for group in groups for cause in group.absent])]


def _unlabelled(groups: list[Group]) -> list[Group]:
    """A pattern or a folder of runs is a group. Single runs join those that share their stem."""
    joined: dict[Path, Group] = {}
    for group in groups:
        key = _absolute(group.label)
        if len(group.members) == 1 and group.members[0].path in (None, expanded(group.label)):
            key = _stem(group.members[0])
        into = joined.setdefault(key, Group(group.label))
        into.members += group.members
        into.absent += group.absent
    places = [
        _place(group.members[0]) if len(group.members) == 1 and _stem(group.members[0]) == k else k
        for k, group in joined.items()
    ]
    for group, label in zip(joined.values(), _shortest(places), strict=True):
        group.label = label
    return list(joined.values())


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(expanded(path).absolute()))


def _place(member: Member) -> Path:
    """A run's folder, or the file that has a name of its own. A run in memory has only a name."""
    if member.path is None:
        return Path(member.name.replace("/", "\0") or "run")  # A name's slash is no separator.
    path = _absolute(member.path)
    if not path.is_file():
        return path
    if not reader_for_name(path.name):
        return path.with_suffix("")
    own = re.match(r"(.+)\.monitor\.", path.name)
    return path.with_name(own[1]) if own else path.parent


def _stem(member: Member) -> Path:
    """The same without a seed's number."""
    place = _place(member)
    stem = _SEED.sub("", place.name)
    if stem.strip("."):
        return place.with_name(stem)
    return place.parent if member.path else Path("run")


def _shortest(places: list[Path]) -> list[str]:
    """For each, as few of its last parts as tell it from the others and hold a letter or digit."""
    distinct, labels = set(places), {}
    for size in range(max(len(place.parts) for place in places), 0, -1):
        tails = Counter(place.parts[-size:] for place in distinct)
        for place in distinct:
            tail = place.parts[-size:]
            if size >= len(place.parts) or (tails[tail] == 1 and re.search(r"\w", tail[0])):
                labels[place] = str(Path(*tail)).replace("\0", "/")
    return [labels[place] for place in places]


def _config(member: Member, problems: list[str]) -> dict[str, object]:
    """The run's settings, with dots in the keys of nested ones."""
    if member.path is None:
        return {}
    folder = member.path if member.path.is_dir() else member.path.parent
    for name in _CONFIG_FILES:
        try:
            return _flat(json.loads((folder / name).read_bytes()))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as error:
            problems.append(f"{folder / name} cannot be read: {error}.")
    return {}


def _flat(config: object, prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in config.items() if isinstance(config, dict) else ():
        flat |= {prefix + key: value} | _flat(value, f"{prefix}{key}.")
    return flat
