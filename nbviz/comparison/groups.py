"""Which runs belong together, and what each group is called."""

from __future__ import annotations

import difflib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from nbviz.comparison.experiments import NOT_SET, differences
from nbviz.comparison.patterns import KEY, expanded
from nbviz.comparison.settings import Settings
from nbviz.comparison.sources import Checked, Member, RunCache, Source, as_sources
from nbviz.comparison.table_inputs import ListedRun
from nbviz.comparison.tables import printable
from nbviz.core.names import as_unicode
from nbviz.readers.finding import natural_key, reader_for_name
from nbviz.readers.options import TableOptions, run_columns

Groups: TypeAlias = "Source | Iterable[Source] | Mapping[Any, Source | Iterable[Source]]"

# The "-3" of "dqn-3", or "_seed3" or "_s3", but not the end of "lr-0.3" or of "lr-1e-3".
_SEED = re.compile(r"(?:^|[-_ ])(?:seed[-_= ]?|s)?(?<!\de-)\d+$", re.IGNORECASE)


class Panel(NamedTuple):
    """The value of the setting that ``panels`` names."""

    key: str
    value: Any

    @property
    def title(self) -> str:
        return printable(_words({self.key: self.value}))


@dataclass
class Group:
    """The runs of one line."""

    label: str
    members: list[Member] = field(default_factory=list)
    absent: list[FileNotFoundError] = field(default_factory=list, compare=False)
    """Why a path or a pattern gave no run."""
    problems: list[str] = field(default_factory=list)
    """What to tell the user, such as why a run's settings are not known."""
    panel: Panel | None = None
    legend: str | None = None
    """A shorter label for figures: ``sac`` for ``algorithm=sac``."""
    died: list[Member] = field(default_factory=list)
    """The runs that are left out because they failed."""


class Grouping:
    """The groups that a user asked for. ``find`` may be called again as the logs change."""

    def __init__(
        self,
        groups: Groups,
        by: str | Sequence[str] | None = None,
        panels: str | None = None,
        keep_failed: bool = False,
        *,
        x: str | None = None,
        run: str | Sequence[str] | None = None,
    ) -> None:
        if not isinstance(panels, str | None):
            raise TypeError(f"panels must be one config key, such as 'env', not {panels!r:.60}.")
        self._keys = _as_keys(by)
        self._panels = panels
        self._keep_failed = keep_failed
        self._labelled = isinstance(groups, Mapping)
        keys = (*self._keys, *filter(None, [panels]))
        self._tables = TableOptions(x, run=run_columns(run), by=keys, for_curves=True)
        self._cache = RunCache(self._tables)
        if isinstance(groups, Mapping):
            self._wanted = [
                (str(label), as_sources(given, f"The group {label!r}", self._tables))
                for label, given in groups.items()
            ]
            if twice := [label for label, n in Counter(map(str, groups)).items() if n > 1]:
                raise ValueError(f"Two groups are both called {twice[0]!r}. Rename one.")
        else:
            sources = as_sources(groups, "groups", self._tables)
            self._wanted = [(k, [one]) for k, one in zip(_labels(sources), sources, strict=True)]
        if not self._wanted:
            raise ValueError("There is nothing to compare. Name at least one run.")
        if empty := [label for label, sources in self._wanted if not sources]:
            raise ValueError(f"The group {empty[0]!r} is an empty list. Give it at least one run.")

    def find(self) -> list[Group]:
        """With ``panels``, a group for each label in each panel, in the order of the panels."""
        groups = [self._group(label, sources) for label, sources in self._wanted]
        if not self._labelled:
            groups = _pooled(groups) if self._keys else _unlabelled(groups)
        for group in groups:  # A run that is named twice is still one seed.
            group.members = list({member.identity: member for member in group.members}.values())
            if not self._keep_failed:
                _leave_out_failed(group)
        if self._keys:
            groups = [part for group in groups for part in self._by_keys(group, len(groups) > 1)]
        if not self._labelled and self._keys in ([], ["name"]):  # Else the user made the groups.
            prefixed = len(groups) > 1 or bool(self._keys)
            groups = [part for group in groups for part in self._by_settings(group, prefixed)]
        if self._panels is not None:
            groups = _in_panels(groups, self._panels)
        for group in groups:  # They compare as text, so that ``follow`` sees what has changed.
            group.problems = [*group.problems, *map(str, group.absent)]
            group.label = as_unicode(group.label)
        return groups

    def _group(self, label: str, sources: list[Checked]) -> Group:
        group = Group(label)
        for source in sources:
            try:
                group.members += self._cache.members(source)
            except FileNotFoundError as error:
                group.absent.append(error.with_traceback(None))
        return group

    def _by_keys(self, group: Group, prefixed: bool) -> list[Group]:
        configs = _settings(group, [key for key in self._keys if key != "name"])
        if not group.members:
            return [group]
        known = {key for config in configs.values() for key in config}
        stems = dict(zip(configs, _shortest([_stem(member) for member in configs]), strict=True))
        values = {
            member: {k: config.get(k, NOT_SET) if k in known else stems[member] for k in self._keys}
            for member, config in configs.items()
        }
        return _split(group, values, prefixed, bare={"name"} - known)

    def _by_settings(self, group: Group, prefixed: bool) -> list[Group]:
        found = differences(group.members, self._panels, self._tables.run or ())
        if not any(found.values()):
            return [group]
        # A run that cannot be read has no settings, and needs only a group to be named in.
        first = next(filter(None, found.values()))
        return _split(group, {member: own or first for member, own in found.items()}, prefixed)


def _split(
    group: Group,
    values: Mapping[Member, Settings],
    prefixed: bool,
    bare: Collection[str] = (),
) -> list[Group]:
    """A group for each set of values. Labels name their keys, but for the ``bare`` ones."""
    parts: dict[str, Group] = {}
    order: dict[str, list[tuple[int, float | str]]] = {}
    for member, own in values.items():
        words = [str(value) if key in bare else f"{key}={value}" for key, value in own.items()]
        label = ", ".join([group.label] * prefixed + words)
        short = [_words(own)] if len(own) == 1 else words
        legend = ", ".join([group.label] * prefixed + short)
        parts.setdefault(label, Group(label, legend=legend)).members.append(member)
        order[label] = list(map(_order, own.values()))
    ordered = [parts[label] for label in sorted(parts, key=order.__getitem__)]
    first = ordered[0]
    first.absent, first.problems, first.died = group.absent, group.problems, group.died
    return ordered


def _as_keys(by: str | Sequence[str] | None) -> list[str]:
    keys: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(key, str) for key in keys):
        raise TypeError(f"by must be a config key, a list of them or 'name', not {by!r:.60}.")
    return keys


def _labels(sources: list[Checked]) -> list[str]:
    """Tables and arrays of several runs are numbered where they would share a label."""
    labels = list(map(_label, sources))
    several = [i for i, source in enumerate(sources) if isinstance(source, list) and source[1:]]
    counts = Counter(labels)
    for place in several:
        labels[place] += f" #{place + 1}" * (counts[labels[place]] > 1)
    return labels


def _label(source: Checked) -> str:
    """A table of runs is called after the folder that holds them."""
    if not isinstance(source, list):
        return os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    paths = [_absolute(row.path) for row in source if isinstance(row, ListedRun)]
    if len({path.anchor for path in paths}) == 1:
        return os.path.commonpath(paths)
    return "runs"


def _leave_out_failed(group: Group) -> None:
    """Unless there are no others: whoever names only such runs wants to see them."""
    failed = [member for member in group.members if member.status == "failed"]
    if len(failed) < len(group.members):
        group.members = [m for m in group.members if m.status != "failed"]
        group.died = failed
        group.problems += [
            f"{member.title} failed or was killed, and is left out. keep_failed=True keeps it."
            for member in failed
        ]


def _settings(group: Group, keys: list[str]) -> dict[Member, Settings]:
    """Of each run. If no run has any, the group is emptied, since they may be yet to come."""
    problems = group.problems if keys else None
    before = len(group.problems)
    configs = {member: member.settings(problems) for member in group.members}
    known = {key for config in configs.values() for key in config}
    if not (unknown := [key for key in keys if key not in known]) or not configs:
        return configs
    if known - {"env", "env_id"} and len(group.problems) == before:
        raise ValueError(_no_such_key(unknown[0], known))
    unread = [member.problem for member in configs if member.problem and not member.data]
    causes = (
        group.problems[before:]
        or unread
        or [
            f"Grouping by {unknown[0]!r} needs a params.json or config.json in each run's folder, "
            f"config= in its Run, or {{{unknown[0]}}} in the path, and no run has one. Group by "
            "'name', or give each group a label."
        ]
    )
    group.absent += map(FileNotFoundError, causes)
    group.members = []
    return {}


def _no_such_key(key: str, known: set[str]) -> str:
    ordered = dict.fromkeys([*difflib.get_close_matches(key, known), *sorted(known)])
    return (
        f"No run's config has the key {key!r}. by='name' needs none. Else choose one of: "
        f"{', '.join(map(repr, list(ordered)[:40]))}."
    )


def _in_panels(groups: list[Group], key: str) -> list[Group]:
    everyone = Group("", [member for group in groups for member in group.members])
    configs = _settings(everyone, [key])
    parts = list[Group]()
    if not configs:
        return [replace(g, members=[], absent=g.absent + everyone.absent) for g in groups]
    groups[0].problems += everyone.problems
    for group in groups:
        own: dict[Panel, Group] = {}
        for member in group.members:
            value = configs[member].get(key, NOT_SET)
            is_number = isinstance(value, int) or (isinstance(value, float) and isfinite(value))
            panel = Panel(key, value if is_number else as_unicode(str(value)))
            empty = Group(group.label, panel=panel, legend=group.legend)
            own.setdefault(panel, empty).members.append(member)
        parts += own.values()
    parts.sort(key=lambda part: _order(part.panel and part.panel.value))
    # What is known of a whole group goes with its first part, or with the first of all.
    for group in groups:
        into = next((part for part in parts if part.label == group.label), parts[0])
        into.absent += group.absent
        into.problems += group.problems
        into.died += group.died
    return parts


def _order(value: object) -> tuple[int, float | str]:
    if isinstance(value, int | float):
        return 0, value
    return 2 if value == NOT_SET else 1, natural_key(value)


def _words(values: Settings) -> str:
    """A name speaks for itself, and a number does not."""
    return ", ".join(
        value if isinstance(value, str) and value not in (NOT_SET, "None", "") else f"{key}={value}"
        for key, value in values.items()
    )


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
    distinct = set(places)
    labels = {}
    for size in range(max(len(place.parts) for place in places), 0, -1):
        tails = Counter(place.parts[-size:] for place in distinct)
        for place in distinct:
            tail = place.parts[-size:]
            named = re.search(r"\w", tail[0]) and not KEY.search(tail[0])
            if size >= len(place.parts) or (tails[tail] == 1 and named):
                labels[place] = str(Path(*tail)).replace("\0", "/")
    return [labels[place] for place in places]
