"""Tells a listener how far long work has come, as a terminal's bars tell a person."""

import contextlib
import contextvars
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Listener = Callable[[str, float], object]

_Item = TypeVar("_Item")
_listener = contextvars.ContextVar[Listener | None]("listener", default=None)


@contextlib.contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, share: float) -> None:
    if listener := _listener.get():
        listener(stage, share)


def reported(items: Iterable[_Item], stage: str, total: int) -> Iterator[_Item]:
    for done, item in enumerate(items):
        report(stage, done / max(total, 1))
        yield item
