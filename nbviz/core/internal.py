"""The way from a public object to the plain one behind it.

``Run`` and ``History`` show users a few names, and keep much else in one internal object, whose
attributes nbviz's own modules use freely.
"""

from __future__ import annotations

from typing import Any, Generic, TypeVar

T = TypeVar("T")
PublicT = TypeVar("PublicT", bound="Public[Any]")


class Public(Generic[T]):
    _internal: T


def internal(public: Public[T]) -> T:
    return public._internal  # noqa: SLF001


def public(kind: type[PublicT], inside: object) -> PublicT:
    """A public object around an internal one that its own constructor could not have made."""
    made = object.__new__(kind)
    made._internal = inside
    return made


def replace_internal(public: Public[T], inside: T) -> None:
    """Whoever holds the public object finds another one behind it."""
    public._internal = inside  # noqa: SLF001
