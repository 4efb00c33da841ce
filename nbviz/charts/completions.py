"""Completions as a view's assets: one for each group, and one with the script that shows them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from nbviz.charts import page
from nbviz.charts.encoding import Asset, Json, saved_size, to_json
from nbviz.core.completions import Snapshot
from nbviz.core.groups import Group, Text, said_in

_VIEWER = "completions viewer"
_MODULES = ("dom", "numbers", "chat", "group", "completions")
_MOST_ROWS = 256
_GROUP_LETTERS, _FEWEST_LETTERS = 300_000, 1_000
"""What a group's texts share, and what each has at the least. A longer one loses its middle."""

_sizes: WeakKeyDictionary[Group, int] = WeakKeyDictionary()


def about(snapshot: Snapshot) -> Json:
    return {"run": snapshot.id, "logged": snapshot.logged, "has_all": snapshot.has_all}


def assets_of(snapshot: Snapshot | None) -> Iterator[Asset]:
    """Only a view that has completions carries their script."""
    if snapshot is None:
        return
    yield Asset(_VIEWER, saved_size([_viewer()]) + 100, _viewer, paced=True)
    for group in snapshot.groups:
        encode = partial(_group, snapshot.id, snapshot.counts[group.step], group)
        if group not in _sizes:
            _sizes[group] = saved_size([encode()]) + 30
        yield Asset(f"group {group.number}", _sizes[group], encode, snapshot.id, paced=True)


@cache
def _viewer() -> str:
    style = to_json(page.asset("completions.css"))
    made = f"(owner) => new CompletionsView(owner, {style})"
    code = f'"use strict";{{\n{page.joined(*_MODULES)}document.currentScript.make = {made};\n}}'
    return to_json({"code": code})


def _group(run: str, of_step: int, group: Group) -> str:
    rows = _by_reward(group)
    texts = [group.prompt, *(group.completions[row] for row in rows)]
    messages = sum(1 if isinstance(text, str) else len(text) for text in texts)
    most = max(_GROUP_LETTERS // max(messages, 1), _FEWEST_LETTERS)
    columns = {
        "rewards": group.rewards,
        "advantages": group.advantages,
        "tokens": group.tokens,
        "cut_off": group.cut_off,
    }
    content: Json = {
        "run": run,
        "number": group.number,
        "step": group.step,
        "of_step": of_step,
        "size": len(group.completions),
        "tied": bool(group.is_tied),
        "prompt": _messages(group.prompt, most),
        "completions": [_messages(text, most) for text in texts[1:]],
        "scores": [(name, _numbers(scores, rows)) for name, scores in group.scores.items()],
    }
    content |= {name: _numbers(values, rows) for name, values in columns.items() if values}
    return to_json(content)


def _by_reward(group: Group) -> list[int]:
    """The best first, and those with no reward last. Of very many, some at even distances."""
    order = np.argsort(np.negative(group.rewards), kind="stable")
    places = np.linspace(0, len(order) - 1, min(len(order), _MOST_ROWS)).round().astype(int)
    rows: list[int] = order[places].tolist()
    return rows


def _numbers(values: list[float] | list[bool], rows: list[int]) -> list[float | str | None]:
    """JSON has no NaN and no infinity."""
    infinities = {math.inf: "∞", -math.inf: "−∞"}
    numbers = (float(values[row]) for row in rows)
    return [float(f"{n:.7g}") if math.isfinite(n) else infinities.get(n) for n in numbers]


def _messages(text: Text, most: int) -> list[tuple[str | None, str]]:
    """Each with its role, which is ``None`` for a note of nbviz's own."""
    if isinstance(text, str):
        said = [("", text)]
    else:
        said = [(str(message.get("role", "")), said_in(message)) for message in text]
    messages: list[tuple[str | None, str]] = []
    for role, words in said:
        if len(words) <= most:
            messages.append((role, words))
        else:
            end = most // 2
            note = f"{len(words) - 2 * end:,} characters here are too many for this page."
            messages += [(role, words[:end]), (None, note), ("", words[-end:])]
    return messages
