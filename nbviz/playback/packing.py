"""A reel as the JSON that the script reads, within a size budget."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from typing import Any, TypeAlias

import numpy as np

from nbviz.core.episode import Clip, Episode
from nbviz.core.internal import internal
from nbviz.display import ansi, clips, video
from nbviz.playback.reel import Key, Reel

Json: TypeAlias = dict[str, Any]

_USUAL_GAMMA = 0.99
_RESERVE = 400_000
"""Bytes of a budget that are left for the script, the poster and the notes."""
_MOST_SHRUNK = 12
_LEAST_CLIP = 20_000
_ACTION_LETTERS = 120


def pack(reel: Reel, budget: int, keys: list[Key] | None = None) -> Json:
    """Everything that a page needs. What does not fit in ``budget`` bytes is named in a note."""
    env, curve = reel.env, reel.curve
    keys = list(reel.embedded) if keys is None else keys
    names = [str(name) for name in env.action_names or ()]
    numbers = range(env.first_action, env.first_action + len(names))
    data: Json = {
        "title": reel.title,
        "notes": list(reel.notes),
        "actionNames": None if names == list(map(str, numbers)) else names,
        "firstAction": env.first_action,
        "observationNames": env.observation_names and list(map(str, env.observation_names)),
        "traced": reel.info or [],
        "curve": curve and {"playable": curve.playable, "tags": list(curve.tags.items())},
        "menus": {str(key.evaluation): None for key in keys},
        "start": list(reel.start),
        "pinned": reel.pinned and list(reel.pinned),
    }
    data["menus"] = {index: menu(reel, int(index)) for index in data["menus"]}
    if curve is not None:
        for name in ("steps", "means", "lows", "highs"):
            data["curve"][name] = _column(getattr(curve, name))
    keys = sorted(keys, key=lambda key: key not in (reel.start, reel.pinned))
    episodes = {key: reel.embedded[key] for key in keys}
    data["takes"], changes = takes(reel, episodes, budget, spent=_size(data))
    if changes:
        cure = 'save("x.mp4") keeps every frame, and widget() loads one episode at a time.'
        data["notes"].append(
            f"To stay within {budget / 1e6:g} MB, {', and '.join(changes)}. {cure}"
        )
    return data


def menu(reel: Reel, evaluation: int) -> list[Any]:
    """The label and the return of each episode that can be chosen."""
    return [
        [reel.labels[index] if reel.labels else None, _number(episode.episode_return)]
        for index, episode in enumerate(reel.episodes_of(evaluation))
    ]


def takes(
    reel: Reel, episodes: dict[Key, Episode], budget: int, spent: int = 0
) -> tuple[Json, list[str]]:
    """The episodes by key, and a phrase for each thing that the budget changed.

    Traces may take half of the room. Frames get the rest.
    """
    room = max(budget - _RESERVE - spent, budget // 4)
    packed: dict[Key, Json] = {}
    used = 0
    for key, episode in episodes.items():
        take = _take(reel, key, episode, len(episode))
        if len(packed) < 2 and (size := _size(take)) > room // 4:
            take = _take(reel, key, episode, len(episode) * (room // 4) // size)
            take["notes"].append(
                f"To stay within {budget / 1e6:g} MB, this shows the first {take['length']:,} "
                f"of {len(episode):,} steps."
            )
        elif len(packed) >= 2 and used + _size(take) > room // 2:
            break
        packed[key], used = take, used + _size(take)
    filmed = [
        (take, clip) for key, take in packed.items() if (clip := internal(episodes[key]).clip)
    ]
    shrunk, dropped = _add_clips(filmed, room - used, budget)
    counts = {
        "shrunk": (shrunk, "clip"),
        "left out": (dropped, "clip"),
        "left out altogether": (len(episodes) - len(packed), "episode"),
    }
    changes = [
        f"{count:,} {noun}{' is' if count == 1 else 's are'} {fate}"
        for fate, (count, noun) in counts.items()
        if count
    ]
    return {str(key): take for key, take in packed.items()}, changes


def _add_clips(filmed: list[tuple[Json, Clip]], room: int, budget: int) -> tuple[int, int]:
    """The first few share the room, smallest first. Later ones come whole, or not at all."""
    sharing = sorted(filmed[:_MOST_SHRUNK], key=lambda pair: _cost(pair[1]))
    shrunk = dropped = 0
    within = f"to stay within {budget / 1e6:g} MB."
    for place, (take, whole) in enumerate([*sharing, *filmed[_MOST_SHRUNK:]]):
        rivals = len(sharing) - place
        limit = room // max(rivals, 1)
        clip: Clip | None = whole
        if _cost(whole) > limit:
            clip = _smaller(whole, limit) if rivals > 0 and limit > _LEAST_CLIP else None
        if clip is None:
            dropped += 1
            take["why"] = f"The frames are left out, {within}"
            continue
        if clip is not whole:
            shrunk += 1
            if clip.frames < whole.frames:
                take["why"] = f"The frames from step {clip.frames:,} on are left out, {within}"
            take["notes"].append(f"This clip is shrunk, {within}")
        take["clip"], room = _clip(clip), room - _cost(clip)
    return shrunk, dropped


def _cost(clip: Clip) -> int:
    return _size(_clip(clip)) if clip.texts else len(clip.video) * 4 // 3 + 100


def _smaller(clip: Clip, limit: int) -> Clip | None:
    if not clip.texts:
        return clips.shrunk(clip, (limit - 100) * 3 // 4)
    while clip.texts and (cost := _cost(clip)) > limit:
        texts = clip.texts[: int(len(clip.texts) * 0.9 * limit / cost)]
        clip = Clip(len(texts), clip.fps, texts=texts)
    return clip if clip.texts else None


def _take(reel: Reel, key: Key, episode: Episode, steps: int) -> Json:
    gamma = internal(episode).gamma if reel.gamma is None else reel.gamma
    infos = internal(episode).infos
    shown = infos if reel.info is None else [name for name in reel.info if name in infos]
    return {
        "label": reel.label(key),
        "length": steps,
        "wholeLength": len(episode),
        "return": _number(episode.episode_return),
        "terminated": bool(episode.terminated),
        "seed": None if episode.seed is None else str(episode.seed),
        "fps": video.playable((internal(episode).clip or reel.env).fps),
        "rewards": _column(episode.rewards[:steps]),
        "actions": _actions(episode.actions[:steps]),
        "observations": _column(internal(episode).observations[: steps + 1]),
        "reasons": {
            name: _column(rows[:steps]) for name, rows in internal(episode).reasons.items()
        },
        "followed": _column(_followed(episode, gamma)[:steps]),
        "gamma": _number(_USUAL_GAMMA if gamma is None else gamma),
        "gammaAssumed": gamma is None,
        "infos": [[name, _column(infos[name][: steps + 1])] for name in shown],
        "clip": None,
        "why": internal(episode).why_no_frames,
        "notes": [],
    }


def _followed(episode: Episode, gamma: float | None) -> list[float]:
    """The discounted return from each step on, where there is a prediction to set it against."""
    if "value" not in internal(episode).reasons:
        return []
    factor, total, totals = _USUAL_GAMMA if gamma is None else gamma, 0.0, []
    for reward in episode.rewards[::-1].tolist():
        total = reward + factor * total
        totals.append(total)
    return totals[::-1]


def _actions(actions: Any) -> Json:
    if actions.dtype.kind in "biuf":
        discrete = actions.ndim == 1 and actions.dtype.kind != "f"
        return {"discrete": discrete, "values": _column(actions)}
    return {"texts": [_words(action)[:_ACTION_LETTERS] for action in actions]}


def _words(action: Any) -> str:
    if isinstance(action, dict):
        return ", ".join(f"{name}: {_words(part)}" for name, part in action.items())
    if isinstance(action, tuple | list):
        return f"({', '.join(map(_words, action))})"
    if isinstance(action, np.ndarray | np.generic):
        return _words(action.tolist())
    return f"{action:.4g}" if isinstance(action, float) else str(action)


def _clip(clip: Clip) -> Json:
    if not clip.texts:
        shape = {"width": clip.width, "height": clip.height, "crisp": clip.scale > 1}
        return {"frames": clip.frames, "video": b64encode(clip.video).decode(), **shape}
    places = {text: place for place, text in enumerate(dict.fromkeys(clip.texts))}
    return {
        "frames": len(clip.texts),
        "texts": [[span for span in ansi.spans(text.strip("\n")) if span.text] for text in places],
        "order": _column([places[text] for text in clip.texts]),
    }


def _column(rows: Any) -> Json | None:
    """Numbers as base64, in the smallest type that shows them truly. JSON has no NaN."""
    values = np.asarray(rows)
    if not values.size or values.dtype.kind not in "biuf":
        return None
    values = values.astype(np.float64).reshape(len(values), -1)
    finite = np.isfinite(values)
    largest = np.abs(values[finite]).max(initial=0)
    kind = "f4" if largest < 1e6 else "f8"
    if finite.all() and largest < 2**15 and (values == np.round(values)).all():
        kind = "i1" if largest < 2**7 else "i2"
    data = b64encode(values.astype(f"<{kind}").tobytes()).decode()
    return {"type": kind, "width": values.shape[1], "data": data}


def _number(value: float) -> float | str:
    """NaN and the infinities go as the words that JavaScript's ``Number`` reads."""
    return float(value) if math.isfinite(value) else json.dumps(float(value))


def to_json(data: Any) -> str:
    """JSON that no user's text can end a ``<script>`` from."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _size(data: Any) -> int:
    return len(to_json(data))
