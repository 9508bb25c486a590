"""How many rows of a class are still to be found."""

from typing import Self


class Remaining(float):
    """A best guess at a number of rows, with the range from `low` to `high` that should hold it."""

    low: int
    high: int

    def __new__(cls, guess: float, low: int = 0, high: int = 0) -> Self:
        remaining = super().__new__(cls, guess)
        remaining.low, remaining.high = low, high
        return remaining
