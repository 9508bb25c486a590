"""Progress reports, from algorithms that know nothing of terminals to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, done: float, total: float | None = None) -> None:
    """Say that `done` of `total` units of `stage` are finished."""
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener(stage, done, total)`, or with None to nobody."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
