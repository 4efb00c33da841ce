"""From a path or a pattern to runs, and to the settings that its ``{key}`` parts stand for."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from nbviz.readers.finding import natural_key
from nbviz.readers.loading import find_runs

KEY = re.compile(r"\{([^\W\d][\w.-]*)\}")
_WILDCARD = re.compile(rf"({KEY.pattern}|(?<![^/])\*\*(?:/|$)|\*|\?|\[!?\]?[^]/]*\])")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_CASE = re.IGNORECASE if os.path.normcase("A") == "a" else re.NOFLAG


class NoMatchError(FileNotFoundError):
    """A pattern that matches no run, or none yet."""


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.csv")


def run_paths(text: str) -> dict[Path, dict[str, object]]:
    """Each run, with what each ``{key}`` matched. Raises ``FileNotFoundError`` if there is none."""
    place = expanded(text)
    if os.path.exists(place):  # noqa: PTH110 (pathlib's raises on a name that is too long)
        if runs := find_runs(place):
            return {run: {} for run in runs}
        raise NoMatchError(f"{text} holds no logs that nbviz can read.")
    if not (set("*?[") & set(text) or KEY.search(text)):
        raise FileNotFoundError(f"There is no file or folder at {text}.")
    # The part that exists is taken as typed, so that a folder may have brackets in its name.
    root = next(filter(os.path.isdir, place.parents), Path(place.anchor))
    pattern = place.relative_to(root).as_posix()
    wildcards = KEY.sub("?*", pattern)  # Two keys side by side must not become "**".
    matches = glob.glob(wildcards, root_dir=root, recursive=True)  # noqa: PTH207 (skips dot files)
    values = {root / m: key_values(pattern, Path(m).as_posix()) for m in matches}
    found = _runs_of({m: keys for m, keys in values.items() if keys is not None})
    if not found:
        cause = f"matches {len(matches):,} paths, but no logs" if matches else "matches nothing"
        start = "" if place.is_absolute() else f" (from {Path.cwd()})"
        fix = " Brackets are a wildcard: write [[] for one in a name." * ("[" in pattern)
        raise NoMatchError(f"The pattern {text} {cause}{start}.{fix}")
    # With "**", a run's own files and sub-folders match too.
    return {run: keys for run, keys in found.items() if not any(p in found for p in run.parents)}


def key_values(pattern: str, path: str) -> dict[str, object] | None:
    """``None`` if a key that comes twice would have two values.

    Where there is a choice, ``{seed}`` takes digits alone, and an earlier key takes the least.

    >>> key_values("{algo}-{env}-{seed}/lr{lr}", "ppo-CartPole-v1-3/lr1e-3")
    {'algo': 'ppo', 'env': 'CartPole-v1', 'seed': 3, 'lr': 0.001}
    """
    if not (keys := list(dict.fromkeys(KEY.findall(pattern)))):
        return {}
    for seed in (r"\d+", "[^/]+?"):
        if match := re.fullmatch(_as_regex(pattern, keys, seed), path, re.DOTALL | _CASE):
            return {key: _as_value(match[f"k{i}"]) for i, key in enumerate(keys)}
    return None


def _as_regex(pattern: str, keys: list[str], seed: str) -> str:
    parts = []
    seen = set()
    end = 0
    for wildcard in _WILDCARD.finditer(pattern):
        parts.append(re.escape(pattern[end : wildcard.start()]))
        word = wildcard[1]
        key = wildcard[2]
        end = wildcard.end()
        if key is None:
            known = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*"}
            parts.append(known.get(word, "[^/]"))  # glob has checked what brackets allow.
        elif key in seen:
            parts.append(f"(?P=k{keys.index(key)})")
        else:
            seen.add(key)
            parts.append(f"(?P<k{keys.index(key)}>{seed if key == 'seed' else '[^/]+?'})")
    regex = "".join(parts) + re.escape(pattern[end:])
    return regex.removesuffix("/.*") + "(?:/.*)?" if regex.endswith("/.*") else regex


def _as_value(text: str) -> object:
    if not _NUMBER.fullmatch(text):
        return text
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _runs_of(matches: dict[Path, dict[str, object]]) -> dict[Path, dict[str, object]]:
    """A folder of loose tables counts only where no folder holds a tool's logs."""
    each = {match: _runs_at(match, tables=False) for match in sorted(matches, key=natural_key)}
    if not any(runs and match.is_dir() for match, runs in each.items()):
        each = {match: runs or _runs_at(match, tables=True) for match, runs in each.items()}
    found: dict[Path, dict[str, object]] = {}
    for match, runs in each.items():
        found |= {run: matches[match] for run in runs if run not in found}
    return found


def _runs_at(match: Path, *, tables: bool) -> list[Path]:
    try:
        return find_runs(match, tables=tables)
    except ValueError:
        return [match]  # Reading it reports the cause, and the other matches go on.
