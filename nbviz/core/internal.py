"""The way from a public object to the plain one behind it.

A public name can never be taken back, so a public class has only its documented attributes. All
else lies in one internal object, whose attributes nbviz's own modules use freely.
"""

from __future__ import annotations

from typing import Generic, TypeVar

T = TypeVar("T")


class Public(Generic[T]):
    _internal: T


def internal(public: Public[T]) -> T:
    return public._internal
