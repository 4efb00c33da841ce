"""A replay as the JSON that the script reads, within a size budget."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbviz.core.episode import Clip, Episode
from nbviz.core.internal import internal
from nbviz.display import ansi, clips, video
from nbviz.playback.data import EpisodeKey, ReplayData

Json: TypeAlias = dict[str, Any]

_USUAL_GAMMA = 0.99
_RESERVE = 400_000
"""Bytes of a budget that are left for the script, the poster and the notes."""
_MOST_SHRUNK = 12
_LEAST_CLIP = 20_000
_ACTION_LETTERS = 120


def pack(replay: ReplayData, budget: int, keys: list[EpisodeKey] | None = None) -> Json:
    """Everything that a page needs. What does not fit in ``budget`` bytes is named in a note."""
    env, curve = replay.env, replay.curve
    keys = list(replay.embedded) if keys is None else keys
    names = [str(name) for name in env.action_names or ()]
    numbers = range(env.first_action, env.first_action + len(names))
    data: Json = {
        "title": replay.title,
        "notes": list(replay.notes),
        "actionNames": None if names == list(map(str, numbers)) else names,
        "firstAction": env.first_action,
        "observationNames": env.observation_names and list(map(str, env.observation_names)),
        "traced": replay.info or [],
        "curve": curve and {"playable": curve.playable, "tags": list(curve.tags.items())},
        "menus": {str(row): menu(replay, row) for row in dict.fromkeys(k.evaluation for k in keys)},
        "start": list(replay.start),
        "pinned": replay.pinned and list(replay.pinned),
    }
    if curve is not None:
        for name in ("steps", "means", "lows", "highs"):
            data["curve"][name] = _column(getattr(curve, name))
    keys = sorted(keys, key=lambda key: key not in (replay.start, replay.pinned))
    episodes = {key: replay.embedded[key] for key in keys}
    data["takes"], changes = pack_episodes(replay, episodes, budget, spent=_size(data))
    if changes:
        advice = 'save("x.mp4") keeps every frame, and widget() loads one episode at a time.'
        data["notes"].append(
            f"To stay within {budget / 1e6:g} MB, {', and '.join(changes)}. {advice}"
        )
    return data


def menu(replay: ReplayData, evaluation: int) -> list[list[float | str | None]]:
    """The label and the return of each episode that can be chosen."""
    return [
        [replay.labels[index] if replay.labels else None, _number(episode.episode_return)]
        for index, episode in enumerate(replay.episodes_of(evaluation))
    ]


def pack_episodes(
    replay: ReplayData, episodes: dict[EpisodeKey, Episode], budget: int, spent: int = 0
) -> tuple[Json, list[str]]:
    """The episodes by key, and a phrase for each thing that the budget changed.

    Traces may entry half of the room. Frames get the rest.
    """
    room = max(budget - _RESERVE - spent, budget // 4)
    packed: dict[EpisodeKey, Json] = {}
    used = 0
    for key, episode in episodes.items():
        entry = _pack_episode(replay, key, episode, len(episode))
        if len(packed) < 2 and (size := _size(entry)) > room // 4:
            entry = _pack_episode(replay, key, episode, len(episode) * (room // 4) // size)
            entry["notes"].append(
                f"To stay within {budget / 1e6:g} MB, this shows the first {entry['length']:,} "
                f"of {len(episode):,} steps."
            )
        elif len(packed) >= 2 and used + _size(entry) > room // 2:
            break
        packed[key], used = entry, used + _size(entry)
    with_clips = [
        (entry, clip) for key, entry in packed.items() if (clip := internal(episodes[key]).clip)
    ]
    shrunk, dropped = _add_clips(with_clips, room - used, budget)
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
    return {str(key): entry for key, entry in packed.items()}, changes


def _add_clips(with_clips: list[tuple[Json, Clip]], room: int, budget: int) -> tuple[int, int]:
    """The first few share the room, smallest first. A later one is dropped if it does not fit."""
    sharing = sorted(with_clips[:_MOST_SHRUNK], key=lambda pair: _cost(pair[1]))
    shrunk = dropped = 0
    within = f"to stay within {budget / 1e6:g} MB."
    for place, (entry, whole) in enumerate([*sharing, *with_clips[_MOST_SHRUNK:]]):
        remaining = len(sharing) - place
        limit = room // max(remaining, 1)
        clip: Clip | None = whole
        if _cost(whole) > limit:
            clip = _smaller(whole, limit) if remaining > 0 and limit > _LEAST_CLIP else None
        if clip is None:
            dropped += 1
            entry["why"] = f"The frames are left out, {within}"
            continue
        if clip is not whole:
            shrunk += 1
            if clip.frames < whole.frames:
                entry["why"] = f"The frames from step {clip.frames:,} on are left out, {within}"
            entry["notes"].append(f"This clip is shrunk, {within}")
        entry["clip"], room = _pack_clip(clip), room - _cost(clip)
    return shrunk, dropped


def _cost(clip: Clip) -> int:
    return _size(_pack_clip(clip)) if clip.texts else len(clip.video) * 4 // 3 + 100


def _smaller(clip: Clip, limit: int) -> Clip | None:
    if not clip.texts:
        return clips.shrunk(clip, (limit - 100) * 3 // 4)
    while clip.texts and (cost := _cost(clip)) > limit:
        texts = clip.texts[: int(len(clip.texts) * 0.9 * limit / cost)]
        clip = Clip(len(texts), clip.fps, texts=texts)
    return clip if clip.texts else None


def _pack_episode(replay: ReplayData, key: EpisodeKey, episode: Episode, steps: int) -> Json:
    stored = internal(episode)
    infos, gamma = stored.infos, stored.gamma if replay.gamma is None else replay.gamma
    factor = _USUAL_GAMMA if gamma is None else gamma
    # Only where there is a predicted value to set them against.
    returns = _discounted_returns(episode, factor) if "value" in stored.reasons else []
    shown = infos if replay.info is None else [name for name in replay.info if name in infos]
    return {
        "label": replay.label(key),
        "length": steps,
        "wholeLength": len(episode),
        "return": _number(episode.episode_return),
        "terminated": bool(episode.terminated),
        "seed": None if episode.seed is None else str(episode.seed),
        "fps": video.playable((stored.clip or replay.env).fps),
        "rewards": _column(episode.rewards[:steps]),
        "actions": _actions(episode.actions[:steps]),
        "observations": _column(stored.observations[: steps + 1]),
        "reasons": {name: _column(rows[:steps]) for name, rows in stored.reasons.items()},
        "followed": _column(returns[:steps]),
        "gamma": _number(factor),
        "gammaAssumed": gamma is None,
        "infos": [[name, _column(infos[name][: steps + 1])] for name in shown],
        "clip": None,
        "why": stored.why_no_frames,
        "notes": [],
    }


def _discounted_returns(episode: Episode, gamma: float) -> list[float]:
    """From each step on."""
    backwards = episode.rewards[::-1].tolist()
    return list(accumulate(backwards, lambda later, reward: reward + gamma * later))[::-1]


def _actions(actions: NDArray[Any]) -> Json:
    if actions.dtype.kind in "biuf":
        discrete = actions.ndim == 1 and actions.dtype.kind != "f"
        return {"discrete": discrete, "values": _column(actions)}
    return {"texts": [_action_text(action)[:_ACTION_LETTERS] for action in actions]}


def _action_text(action: object) -> str:
    if isinstance(action, dict):
        return ", ".join(f"{name}: {_action_text(part)}" for name, part in action.items())
    if isinstance(action, tuple | list):
        return f"({', '.join(map(_action_text, action))})"
    if isinstance(action, np.ndarray | np.generic):
        return _action_text(action.tolist())
    return f"{action:.4g}" if isinstance(action, float) else str(action)


def _pack_clip(clip: Clip) -> Json:
    if not clip.texts:
        shape = {"width": clip.width, "height": clip.height, "crisp": clip.scale > 1}
        return {"frames": clip.frames, "video": b64encode(clip.video).decode(), **shape}
    places = {text: place for place, text in enumerate(dict.fromkeys(clip.texts))}
    return {
        "frames": len(clip.texts),
        "texts": [[span for span in ansi.spans(text.strip("\n")) if span.text] for text in places],
        "order": _column([places[text] for text in clip.texts]),
    }


def _column(rows: ArrayLike) -> Json | None:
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


def to_json(data: object) -> str:
    """JSON that is safe inside a ``<script>``, whatever the user's text holds."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _size(data: object) -> int:
    return len(to_json(data))
