"""Which rows each tab holds. No row is in two queues while there are rows to spare."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from fewfit.label_files.store import Answer

QUEUE_LENGTH = 6  # a second or two of fast labelling; more would be picked by a stale model
SPOT_CHECK_EVERY = 5  # the usual 80/20 split between training and testing
_SHORTEST_QUEUE = 4  # below this, random rows stand in for picks that are not ready
_IDLE_SECONDS = 180  # browsers let a background tab call once a minute

Queue = dict[int, bool]
"""Rows in the order of showing, each with whether it is a spot check."""


class Assigner:
    def __init__(self, n_rows: int, file_labels: Collection[int], seed: int) -> None:
        self.picks: deque[int] = deque()
        """What the learner has chosen, not yet assigned."""
        self._file_labels = file_labels
        self._queues: dict[str, Queue] = {}
        self._last_seen: dict[str, float] = {}
        self._shuffled = np.random.default_rng([seed, 1]).permutation(n_rows)
        self._drawn = 0

    def knows(self, tab: str) -> bool:
        return tab in self._last_seen

    def queue(self, tab: str, claimed: Iterable[tuple[int, bool]] = ()) -> Queue:
        """The tab's queue. If that was lost, as in a restart, the free rows it `claimed`."""
        now = time.monotonic()
        self._last_seen[tab] = now
        for idle in [t for t in self._queues if now - self._last_seen[t] > _IDLE_SECONDS]:
            self.picks.extendleft(row for row, check in self._queues.pop(idle).items() if not check)
            self._drawn = 0
        if tab not in self._queues:
            held = self.held()
            self._queues[tab] = {row: check for row, check in claimed if row not in held}
        return self._queues[tab]

    def held(self) -> Queue:
        return {row: check for queue in self._queues.values() for row, check in queue.items()}

    def put_back(self, tab: str, answer: Answer) -> None:
        """Make an undone answer's row the next that the tab sees."""
        self._queues[tab] = {answer.row: bool(answer.spot_check)} | self._queues[tab]

    def fill(self, tab: str, answers: Mapping[int, Answer]) -> Queue:
        """Fill the tab's queue at once, with random rows if the learner is behind."""
        for other, queue in self._queues.items():
            self._queues[other] = {row: check for row, check in queue.items() if row not in answers}
        queue, held = self._queues[tab], self.held()
        checks = sum(answer.spot_check for answer in answers.values()) + sum(held.values())

        def is_free(row: int) -> bool:
            return row not in answers and row not in held and row not in self._file_labels

        while len(queue) < QUEUE_LENGTH:
            is_check = checks < (len(answers) + len(held) + 1) // SPOT_CHECK_EVERY
            row = None if is_check else next(filter(is_free, self._take_picks()), None)
            if row is None and (is_check or len(queue) < _SHORTEST_QUEUE):
                row = next(filter(is_free, self._draw()), None)
            if row is None:
                break
            queue[row] = held[row] = is_check
            checks += is_check
        if not queue and held:  # The last rows of all may be with a tab that was closed.
            queue.update([held.popitem()])
        return queue

    def _take_picks(self) -> Iterable[int]:
        while self.picks:
            yield self.picks.popleft()

    def _draw(self) -> Iterable[int]:
        while self._drawn < len(self._shuffled):
            self._drawn += 1
            yield int(self._shuffled[self._drawn - 1])
