"""A replay as the JSON that the script reads, within a size budget."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from nbviz.core.episode import Clip, Drawing, Episode, Features
from nbviz.display import ansi, clips, video
from nbviz.playback import columns, curve, scenarios
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData
from nbviz.playback.film_recorder import RENDERS_NOTHING, Film
from nbviz.playback.outcomes import USUAL_GAMMA, BranchData, Outcomes

_RESERVE = 400_000
"""Bytes of a budget that are left for the script, the poster and the notes."""
_MOST_SHRUNK = 12
_MOST_TRACED = 12
_LEAST_CLIP = 20_000
_NOT_NORMALIZED = (
    "These observations are from before {}, since an evaluation does not keep its statistics. "
    'play(model, views="observation") shows what the model is given now.'
)
_OTHER_UNITS = (
    "Rewards and returns are the env's own, from inside {}. "
    "A value that was learned from outside need not match the return that followed."
)


def pack(replay: ReplayData, budget: int, keys: list[EpisodeKey] | None = None) -> Json:
    """Everything that a page needs. What does not fit in ``budget`` bytes is named in a note.

    A widget names the ``keys`` to begin with, and can send any other episode later.
    """
    env = replay.env
    has_kernel = keys is not None
    every = replay.embedded | replay.unfilmed
    keys = list(every) if keys is None else keys
    rows = dict.fromkeys([*(key.evaluation for key in keys), *replay.baseline_rows()])
    names = [str(name) for name in env.action_names or ()]
    numbers = range(env.first_action, env.first_action + len(names))
    data: Json = {
        "title": replay.title,
        "notes": list(replay.notes),
        "actionNames": None if names == list(map(str, numbers)) else names,
        "firstAction": env.first_action,
        "partActionNames": env.part_action_names or {},
        "observationNames": env.observation_names and list(map(str, env.observation_names)),
        "inputsTitle": f"Before {replay.normalizer}"
        if replay.normalizer
        else "Given to the policy",
        "traced": _traced(replay),
        "curve": replay.curve and curve.pack(replay.curve, None if has_kernel else _rows(keys)),
        "menus": {str(row): menu(replay, row) for row in rows},
        "baselines": replay.baselines,
        "scenarios": list(map(scenarios.label, replay.scenarios())),
        "branches": _pack_outcomes(replay.outcomes) if isinstance(replay, BranchData) else None,
        "start": list(replay.start),
        "pinned": replay.pinned and list(replay.pinned),
    }
    if replay.normalizer:
        data["notes"].append(_NOT_NORMALIZED.format(replay.normalizer))
    keys = sorted(keys, key=lambda key: key not in (replay.start, replay.pinned))
    episodes = {key: every[key] for key in keys}
    data["episodes"], changes = pack_episodes(replay, episodes, budget, spent=_size(data))
    if replay.curve is not None and not has_kernel:
        held = [key for key in keys if str(key) in data["episodes"]]
        if len(held) < len(keys):
            data["curve"] = curve.pack(replay.curve, _rows(held))
            data["curve"]["whySome"] = f"to stay within {budget / 1e6:g} MB"
    if changes:
        advice = 'save("x.mp4") keeps every frame, and widget() loads one episode at a time.'
        data["notes"].append(
            f"To stay within {budget / 1e6:g} MB, {', and '.join(changes)}. {advice}"
        )
    return data


def _rows(keys: list[EpisodeKey]) -> set[int]:
    """Their evaluations. A baseline is none."""
    return {key.evaluation for key in keys if key.evaluation >= 0}


def _traced(replay: ReplayData) -> list[str]:
    """The entries of ``info`` that start with a trace: by default, each agent's reward."""
    if replay.info is not None:
        return replay.info
    names = replay.embedded[replay.start].info_columns
    return [name for name in names if name.startswith(columns.REWARD)][:_MOST_TRACED]


def menu(replay: ReplayData, evaluation: int) -> list[list[float | str | None]]:
    """Each episode's label and return; and its scenario, if that is not the expected one."""
    expected = replay.scenarios()
    entries: list[list[float | str | None]] = []
    for index, episode in enumerate(replay.source.episodes_of(evaluation)):
        entry = [replay.labels[index] if replay.labels else None, _number(episode.episode_return)]
        is_expected = index < len(expected) and scenarios.start_alike(episode, expected[index])
        if expected and not is_expected:
            entry.append(scenarios.label(episode))
        entries.append(entry)
    return entries


def pack_episodes(
    replay: ReplayData, episodes: dict[EpisodeKey, Episode], budget: int, spent: int = 0
) -> tuple[Json, list[str]]:
    """The episodes by key, and a phrase for each thing that the budget changed.

    Traces may take half of the room. Frames get the rest.
    """
    room = max(budget - _RESERVE - spent, budget // 4)
    packed: dict[EpisodeKey, Json] = {}
    used = 0
    for key, episode in episodes.items():
        entry = _pack_episode(replay, key, episode, len(episode))
        size = _size(entry)
        if len(packed) < 2 and size > room // 4:
            entry = _pack_episode(replay, key, episode, len(episode) * (room // 4) // size)
            entry["notes"].append(
                f"To stay within {budget / 1e6:g} MB, this shows the first {entry['length']:,} "
                f"of {len(episode):,} steps."
            )
            size = _size(entry)
        elif len(packed) >= 2 and used + size > room // 2:
            break
        packed[key] = entry
        used += size
    with_clips = [slot for key, entry in packed.items() for slot in _slots(entry, episodes[key])]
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


def cost(episode: Episode) -> int:
    """Roughly the bytes that a rendered episode takes in a page."""
    tables = (episode.observation_rows, episode.rewards, *episode.reasons.values())
    return (4 * sum(np.size(table) for table in tables) + Film.of(episode).bytes) * 4 // 3 + 1_000


class _Slot(NamedTuple):
    """A clip, and the part of the JSON that is to hold it."""

    entry: Json
    clip: Clip
    steps: int
    notes: list[str]


def _slots(entry: Json, episode: Episode) -> list[_Slot]:
    pairs = [(entry, episode.clip), *zip(entry["views"], episode.views.clips.values(), strict=True)]
    return [_Slot(place, clip, len(episode), entry["notes"]) for place, clip in pairs if clip]


def _add_clips(with_clips: list[_Slot], room: int, budget: int) -> tuple[int, int]:
    """The first few share the room, smallest first. A later one is dropped if it does not fit."""
    sharing = sorted(with_clips[:_MOST_SHRUNK], key=lambda slot: _cost(slot.clip))
    shrunk = dropped = 0
    within = f"to stay within {budget / 1e6:g} MB."
    for place, slot in enumerate([*sharing, *with_clips[_MOST_SHRUNK:]]):
        remaining = len(sharing) - place
        limit = room // max(remaining, 1)
        clip: Clip | None
        if remaining > 0 and limit > _LEAST_CLIP:
            clip = clips.fitted(slot.clip, limit, steps=slot.steps, cost=_cost)
        else:
            clip = slot.clip if _cost(slot.clip) <= limit else None
        if clip is None:
            dropped += 1
            slot.entry["why"] = f"The frames are left out, {within}"
            continue
        if clip is not slot.clip:
            shrunk += 1
            slot.notes.append(f"This clip is shrunk, {within}")
        slot.entry["clip"] = _pack_clip(clip)
        room -= _cost(clip)
    return shrunk, dropped


def _cost(clip: Clip) -> int:
    return _size(_pack_clip(clip)) if clip.texts else len(clip.video) * 4 // 3 + 200


def _pack_episode(replay: ReplayData, key: EpisodeKey, episode: Episode, steps: int) -> Json:
    infos = episode.info_columns
    gamma = episode.gamma if replay.gamma is None else replay.gamma
    factor = USUAL_GAMMA if gamma is None else gamma
    # Only where there is a predicted value to set them against.
    returns = _discounted_returns(episode, factor) if "value" in episode.reasons else []
    views = episode.views
    clip = episode.clip
    env = replay.env
    notes = [views.drawing] if isinstance(views.drawing, str) else []
    if returns and views.undone:
        notes.append(_OTHER_UNITS.format(" and ".join(views.undone)))
    return {
        "label": replay.label(key),
        "length": steps,
        "wholeLength": len(episode),
        "return": _number(episode.episode_return),
        "terminated": bool(episode.terminated),
        "framesOnly": episode.frames_only,
        "seed": None if episode.seed is None else str(episode.seed),
        "options": scenarios.label(episode) if episode.options else None,
        "fps": clip.fps * clip.stride if clip else video.playable(env.fps),
        "rewards": columns.column(episode.rewards[:steps]),
        "actions": columns.actions(episode.actions[:steps], env),
        "observations": columns.column(episode.observation_rows[: steps + 1]),
        "reasons": {name: columns.column(rows[:steps]) for name, rows in episode.reasons.items()},
        "followed": columns.column(returns[:steps]),
        "gamma": _number(factor),
        "gammaAssumed": gamma is None,
        "infos": columns.infos(infos, replay.info, steps),
        "agents": columns.agents(episode.actions[:steps], infos, env),
        "turns": columns.turns(infos, steps),
        "views": [{"title": title, "clip": None, "why": None} for title in views.clips],
        "inputs": None
        if _repeats(views.inputs, episode)
        else columns.features(views.inputs, steps + 1, env),
        "saliency": columns.features(views.saliency, steps, env),
        "method": views.method,
        "clip": None,
        "why": None if episode.why_no_frames == RENDERS_NOTHING else episode.why_no_frames,
        "drawing": _pack_drawing(views.drawing) if isinstance(views.drawing, Drawing) else None,
        "notes": notes,
    }


def _pack_outcomes(outcomes: Outcomes) -> Json:
    rows = [
        {
            "action": row.action,
            "predicted": _number(row.predicted),
            "followed": _number(row.discounted_return),
            "total": _number(row.episode_return),
            "terminated": bool(row.terminated),
        }
        for row in outcomes.rows
    ]
    return {
        "step": outcomes.step,
        "rows": rows,
        "prediction": outcomes.prediction,
        "gamma": _number(USUAL_GAMMA if outcomes.gamma is None else outcomes.gamma),
        "gammaAssumed": outcomes.gamma is None,
        "notes": list(outcomes.notes),
    }


def _pack_drawing(drawing: Drawing) -> Json:
    return drawing._asdict() | {"png": b64encode(drawing.png).decode()}


def _repeats(inputs: Features | None, episode: Episode) -> bool:
    """Whether the policy was given the very observations that are shown anyway."""
    own = np.asarray(episode.observation_rows, np.float32)
    return inputs is not None and np.array_equal(inputs.rows, own, equal_nan=True)


def _discounted_returns(episode: Episode, gamma: float) -> list[float]:
    """From each step on."""
    backwards = episode.rewards[::-1].tolist()
    return list(accumulate(backwards, lambda later, reward: reward + gamma * later))[::-1]


def _pack_clip(clip: Clip) -> Json:
    timing = {"frames": clip.frames, "fps": clip.fps, "stride": clip.stride}
    if not clip.texts:
        shape = {"width": clip.width, "height": clip.height, "crisp": clip.scale > 1}
        return {**timing, "video": b64encode(clip.video).decode(), **shape}
    places = {text: place for place, text in enumerate(dict.fromkeys(clip.texts))}
    texts = [[span for span in ansi.spans(text.strip("\n")) if span.text] for text in places]
    maps = [ansi.map_lines("".join(span.text for span in spans)) for spans in texts]
    return {
        **timing,
        "texts": texts,
        "mapLine": max(chain.from_iterable(maps), key=ansi.cells, default=""),
        "mapRows": max(map(len, maps)),
        "order": columns.column([places[text] for text in clip.texts]),
    }


def _number(value: float) -> float | str:
    """NaN and the infinities go as the words that JavaScript's ``Number`` reads."""
    return float(value) if math.isfinite(value) else json.dumps(float(value))


def to_json(data: object) -> str:
    """JSON that is safe inside a ``<script>``, whatever the user's text holds."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _size(data: object) -> int:
    return len(to_json(data))
