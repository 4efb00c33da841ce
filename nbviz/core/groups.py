"""A language model's completions, in groups that answer one prompt."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.names import as_unicode
from nbviz.core.numbers import is_container, to_numpy
from nbviz.core.text import plural

Message: TypeAlias = dict[str, Any]
Text: TypeAlias = str | list[Message]
"""Plain text, or the messages of a chat."""

_GROUP_BYTES, _NUMBER_BYTES = 1_000, 32


@dataclass(frozen=True, eq=False)
class Group:
    """Each list has an item for each completion. NaN stands for a number that is missing.

    Attributes:
        rewards: The totals.
        scores: What each reward function gave, by its name.
        number: Its place among the run's groups, from 0.
    """

    prompt: Text
    completions: list[Text]
    rewards: list[float]
    scores: dict[str, list[float]] = field(default_factory=dict)
    advantages: list[float] | None = None
    tokens: list[float] | None = None
    cut_off: list[bool] | None = None
    step: int = 0
    time: float = 0.0
    number: int = 0

    def at(self, step: int, time: float, number: int) -> Group:
        return replace(self, step=step, time=time, number=number)

    @cached_property
    def size(self) -> int:
        """Roughly, in bytes of memory."""
        numbers = len(self.rewards) * (len(self.scores) + 3)
        return _GROUP_BYTES + _NUMBER_BYTES * numbers + _size([self.prompt, self.completions])

    @property
    def is_tied(self) -> bool | None:
        """Whether all its rewards are equal; ``None`` if it has no two to compare."""
        rewards = [reward for reward in self.rewards if not math.isnan(reward)]
        return math.isclose(min(rewards), max(rewards)) if len(rewards) > 1 else None


def groups_of(
    prompts: object,
    completions: object,
    rewards: object,
    *,
    total: object = None,
    advantages: object = None,
    tokens: object = None,
    cut_off: object = None,
    group_size: int | None = None,
    step: int = 0,
) -> list[Group]:
    """Check and copy one batch. With no ``group_size``, neighbours with one prompt are a group.

    With no ``total``, a completion's reward is the sum of the scores that it has.
    """
    answers = _texts("completions", completions)
    questions = _texts("prompts", prompts)
    count = len(answers)
    if len(questions) != count:
        raise ValueError(
            f"The batch has {plural(len(questions), 'prompt')} for {plural(count, 'completion')}. "
            "Repeat each prompt once for each of its completions."
        )
    scores = _scores(rewards, count) if isinstance(rewards, Mapping) else {}
    if total is not None:
        totals = _numbers("total", total, count)
    else:
        totals = (
            weighted_sum(list(scores.values())) if scores else _numbers("rewards", rewards, count)
        )
    given = {"advantages": advantages, "tokens": tokens, "cut_off": cut_off}
    columns: dict[str, Any] = {
        name: _numbers(name, values, count) for name, values in given.items() if values is not None
    }
    if cut_off is not None:
        columns["cut_off"] = columns["cut_off"] > 0
    return [
        Group(
            questions[rows.start],
            answers[rows],
            totals[rows].tolist(),
            {name: values[rows].tolist() for name, values in scores.items()},
            step=step,
            **{name: values[rows].tolist() for name, values in columns.items()},
        )
        for rows in _rows(questions, group_size)
    ]


def plain(text: Text) -> str:
    """All that it says, without the roles.

    >>> plain([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    'Hi\\nHello'
    """
    return text if isinstance(text, str) else "\n".join(map(said_in, text))


def said_in(message: Message) -> str:
    """Its content, and a line for each other field, such as ``tool_calls``."""
    lines: list[str] = []
    for key, value in message.items():
        if key == "content" and isinstance(value, list):
            lines += map(_part, value)
        elif key != "role" and value not in (None, "", []):
            lines.append(_written(value) if key == "content" else f"{key}: {_written(value)}")
    return "\n".join(lines)


def _part(part: object) -> str:
    is_text = isinstance(part, dict) and part.get("text") is not None
    return _written(part["text"] if isinstance(part, dict) and is_text else part)


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _rows(prompts: Sequence[Text], group_size: int | None) -> list[slice]:
    count = len(prompts)
    if group_size is None:
        starts = [row for row in range(count) if not row or prompts[row] != prompts[row - 1]]
    else:
        starts = list(range(0, count, group_size))
    return [slice(start, end) for start, end in pairwise([*starts, count])]


def _texts(name: str, texts: object) -> list[Text]:
    if isinstance(texts, str | bytes | Mapping | set) or not isinstance(texts, Iterable):
        raise TypeError(
            f"{name} must be a list, with an item for each completion, not {texts!r:.60}."
        )
    return [_text(name, text) for text in texts]


def _text(name: str, text: object) -> Text:
    if isinstance(text, str):
        return str(text)
    messages: Any = [text] if isinstance(text, Mapping) else text
    is_list = isinstance(messages, list | tuple | np.ndarray)
    if not (is_list and all(isinstance(one, Mapping) for one in messages)):
        raise TypeError(
            f"Each of {name} must be text or a list of chat messages, but one is "
            f"{type(text).__name__} {text!r:.60}. Decode tokens first, as with batch_decode."
        )
    copy: list[Message] = json.loads(json.dumps(messages, ensure_ascii=False, default=_as_data))
    return copy


def _as_data(value: object) -> object:
    """Of what JSON cannot hold, such as a message's image, only the kind is kept."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray) and value.ndim == 1:  # As pandas reads a list from Parquet.
        return value.tolist()
    return value.item() if isinstance(value, np.generic) else f"<{type(value).__name__}>"


def _scores(rewards: Mapping[object, object], count: int) -> dict[str, Floats]:
    if not rewards or not all(isinstance(name, str) and name for name in rewards):
        raise TypeError(
            f"rewards must have each reward function's name as a key, but has {list(rewards)}."
        )
    return {
        as_unicode(str(name)): _numbers(f"rewards[{name!r}]", one, count)
        for name, one in rewards.items()
    }


def _numbers(name: str, values: Any, count: int) -> Floats:
    """They may come in a row for each group."""
    try:
        if isinstance(values, set):  # It has no order.
            raise TypeError
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        if is_container(values):
            values = [math.nan if value is None else value for value in values]
        array = to_numpy(values)
        if array.dtype.kind in "USc":
            raise TypeError
        numbers = array.astype(np.float64).ravel()
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} must be a list, array or tensor of numbers, not {values!r:.60}."
        ) from None
    if len(numbers) != count:
        raise ValueError(
            f"{name} has {plural(len(numbers), 'number')} for {plural(count, 'completion')}. "
            "Give one for each completion."
        )
    return numbers


def weighted_sum(scores: list[Floats], weights: list[float] | None = None) -> Floats:
    """Of the scores that each completion has. It is NaN for one that has none."""
    is_missing = np.isnan(scores)
    with np.errstate(invalid="ignore"):
        terms = np.multiply(scores, np.reshape(1.0 if weights is None else weights, (-1, 1)))
        return np.where(is_missing.all(axis=0), np.nan, terms.sum(axis=0, where=~is_missing))


def _size(data: object) -> int:
    if isinstance(data, dict):
        return sys.getsizeof(data) + sum(map(_size, data.values()))
    if isinstance(data, list):
        return sys.getsizeof(data) + sum(map(_size, data))
    return sys.getsizeof(data)
