"""Checks of the arguments that ``play``, ``replay`` and ``Replay`` share."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real

from nbviz.core import checks
from nbviz.playback.film_recorder import FilmOptions

_VIEWS = ("observation", "saliency")
_LEAST_SIZE = 16


def film_options(
    infos: list[str] | None,
    views: Iterable[str] | str | None,
    frame_skip: int | None,
    frame_size: int | None,
) -> FilmOptions:
    several = isinstance(views, Iterable) and not isinstance(views, str)
    names = [] if views is None else list(views) if several else [views]
    for name in names:
        checks.choice("Each of views", name, _VIEWS)
    return FilmOptions(
        infos=tuple(infos or ()),
        stride=checks.optional_count("frame_skip", frame_skip),
        side=checks.optional_count("frame_size", frame_size, least=_LEAST_SIZE),
        observation="observation" in names,
        saliency="saliency" in names,
    )


def info_names(info: Iterable[str] | str | None) -> list[str] | None:
    if info is None:
        return None
    names = list(info) if isinstance(info, Iterable) and not isinstance(info, str) else [info]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'info must list keys of the env\'s info, such as ["lives"], not {info!r}.')
    return list(dict.fromkeys(names))


def discount(gamma: object) -> float | None:
    if gamma is None:
        return None
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise ValueError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    return float(gamma)
