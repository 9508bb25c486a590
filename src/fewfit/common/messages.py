"""Errors and notices that serve Python and the command line alike.

A message names the parameter that cures it through `parameter`, in Python's spelling. The name
travels in the text, so it survives pickling, threads and being quoted by another message. The
commands and the page respell it with `with_flags`.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_PARAMETER = re.compile(r"`([A-Za-z_]+)=([^`]*)`")
# Flags that are not the parameter's name with dashes.
_FLAGS = {"random_state": "--seed", "types": "--type", "groups": "--group", "C": "-C"}


def parameter(name: str, value: Any = ...) -> str:
    """A parameter for a message: `keep=`, or with a literal value `keep=['age']`."""
    return f"`{name}={'' if value is ... else repr(value)}`"


def with_flags(message: str) -> str:
    """The message with each `parameter` as a flag: --keep, --keep age, --no-header."""
    return _PARAMETER.sub(_flag, message)


def _flag(match: re.Match[str]) -> str:
    name, literal = match.groups()
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    try:
        value = ast.literal_eval(literal) if literal else True
    except (ValueError, SyntaxError):  # a user's text that only looks like a parameter
        return match.group()
    match value:
        case True:
            return flag
        case False:
            return flag.replace("--", "--no-")
        case dict():
            return " ".join(f"{flag} {key}={item}" for key, item in value.items())
        case list():
            return " ".join(f"{flag} {item}" for item in value)
    return f"{flag} {value}"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a one-line message, cut short in the middle."""
    shown = [repr(str(name)[:40]) for name in names]
    if len(shown) > most:
        shown[most - 2 : -1] = ["..."]
    return ", ".join(shown) or "(none)"


class InputError(ValueError):
    """A mistake in the user's data or settings. Any other `ValueError` is a bug in fewfit."""


class Notice(UserWarning):
    """A decision about the user's data that is probably right, but that they should know of."""


_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())


def notify(message: str) -> None:
    """Warn with a `Notice`, unless this thread is `collecting_notices`."""
    if (collected := _collected.get()) is None:
        for record in _records.get():
            record.append(message)
        warnings.warn(message, Notice, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Puts this thread's notices in a list. Catching warnings would affect every thread."""
    token = _collected.set(notices := list[str]())
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextmanager
def recording_notices() -> Iterator[list[str]]:
    """Lists the notices that this thread warns with, for a report to repeat."""
    token = _records.set((*_records.get(), notices := list[str]()))
    try:
        yield notices
    finally:
        _records.reset(token)
