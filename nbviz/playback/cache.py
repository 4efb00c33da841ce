"""The rendered episodes of each history, for as long as that history lives."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nbviz.core.history import HistoryData
from nbviz.playback.data import EpisodeKey
from nbviz.playback.film_recorder import Film, FilmOptions

_MOST_BYTES = 64 * 2**20


class _Entry(NamedTuple):
    film: Film
    env: object
    """The ``env=`` that it was rendered on."""
    options: FilmOptions


class FilmCache:
    """The latest film of each episode. The oldest leave when it is full. Any thread may use it.

    Attributes:
        packed_env: The evaluations' env as the worker takes it, if the run was watched.
    """

    def __init__(self) -> None:
        self.packed_env: bytes | None = None
        self._entries: dict[EpisodeKey, _Entry] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    @property
    def watched(self) -> bool:
        return self.packed_env is not None

    def get(self, key: EpisodeKey, env: object, options: FilmOptions) -> Film | None:
        if (entry := self._entries.get(key)) is None:
            return None
        same_env = entry.env is env or (isinstance(env, str) and entry.env == env)
        has_infos = set(options.infos) <= {*entry.film.infos, *entry.options.infos}
        alike = replace(entry.options, infos=options.infos) == options
        return entry.film if same_env and has_infos and alike else None

    def put(self, key: EpisodeKey, film: Film, env: object, options: FilmOptions) -> None:
        if film.why_no_frames is not None:
            return
        with self._lock:
            if (old := self._entries.pop(key, None)) is not None:
                self._bytes -= old.film.bytes
            self._entries[key] = _Entry(film, env, options)
            self._bytes += film.bytes
            while self._bytes > _MOST_BYTES and len(self._entries) > 1:
                self._bytes -= self._entries.pop(next(iter(self._entries))).film.bytes

    def __contains__(self, key: EpisodeKey) -> bool:
        return key in self._entries


_caches: WeakKeyDictionary[HistoryData, FilmCache] = WeakKeyDictionary()


def cache_of(history: HistoryData) -> FilmCache:
    return _caches.setdefault(history, FilmCache())
