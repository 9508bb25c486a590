"""Which rows each tab holds. No row is in two hands while there are rows to spare."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from fewfit.label_files.store import Answer

HAND_SIZE = 6
SPOT_CHECK_EVERY = 5
_FEWEST_IN_HAND = 4
_IDLE_SECONDS = 180

Hand = dict[int, bool]
"""Rows in the order of showing, each with whether it is a spot check."""


class Dealer:
    def __init__(self, n_rows: int, given: Collection[int], seed: int) -> None:
        self.picks: deque[int] = deque()
        """What the learner has chosen, not yet dealt."""
        self._given = given
        self._hands: dict[str, Hand] = {}
        self._last_seen: dict[str, float] = {}
        self._shuffled = np.random.default_rng([seed, 1]).permutation(n_rows)
        self._drawn = 0

    def knows(self, tab: str) -> bool:
        return tab in self._last_seen

    def hand(self, tab: str, claimed: Iterable[tuple[int, bool]] = ()) -> Hand:
        """The tab's hand. One that outlived its hand, as in a restart, keeps what it `claimed`."""
        now = time.monotonic()
        self._last_seen[tab] = now
        for idle in [t for t in self._hands if now - self._last_seen[t] > _IDLE_SECONDS]:
            self.picks.extendleft(row for row, check in self._hands.pop(idle).items() if not check)
            self._drawn = 0
        if tab not in self._hands:
            held = self.held()
            self._hands[tab] = {row: check for row, check in claimed if row not in held}
        return self._hands[tab]

    def held(self) -> Hand:
        return {row: check for hand in self._hands.values() for row, check in hand.items()}

    def put_back(self, tab: str, answer: Answer) -> None:
        """Make an undone answer's row the next that the tab sees."""
        self._hands[tab] = {answer.row: bool(answer.spot_check)} | self._hands[tab]

    def deal(self, tab: str, answers: Mapping[int, Answer]) -> Hand:
        """Fill the tab's hand at once, with random rows if the learner is behind."""
        for other, hand in self._hands.items():
            self._hands[other] = {row: check for row, check in hand.items() if row not in answers}
        hand, held = self._hands[tab], self.held()
        checks = sum(answer.spot_check for answer in answers.values()) + sum(held.values())

        def is_free(row: int) -> bool:
            return row not in answers and row not in held and row not in self._given

        while len(hand) < HAND_SIZE:
            is_check = checks < (len(answers) + len(held) + 1) // SPOT_CHECK_EVERY
            row = None if is_check else next(filter(is_free, self._take_picks()), None)
            if row is None and (is_check or len(hand) < _FEWEST_IN_HAND):
                row = next(filter(is_free, self._draw()), None)
            if row is None:
                break
            hand[row] = held[row] = is_check
            checks += is_check
        if not hand and held:  # The last rows of all may be with a tab that was closed.
            hand.update([held.popitem()])
        return hand

    def _take_picks(self) -> Iterable[int]:
        while self.picks:
            yield self.picks.popleft()

    def _draw(self) -> Iterable[int]:
        while self._drawn < len(self._shuffled):
            self._drawn += 1
            yield int(self._shuffled[self._drawn - 1])
