"""Which rows each tab is asked about. No row is in two queues while there are rows to spare."""

import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fewfit.common.arrays import Indices
from fewfit.label_files.store import Answer, Queue

QUEUE_LENGTH = 6  # a second or two of fast labelling; more would be picked by a stale model
SPOT_CHECK_EVERY = 5  # the usual 80/20 split between training and testing
# Below this length, random rows stand in for picks that are not ready. They seldom find a class.
_SHORTEST_QUEUE, _SHORTEST_WHEN_FINDING = 4, 1
_IDLE_SECONDS = 180  # browsers let a tab in the background call once a minute


class Assigner:
    """Assigns a copy of a row that was asked about only once nothing else is left.

    `copies` has each row's first copy, `in_file` the rows that need no answer, and `queues` those
    of before a restart. `owed` are rows that joined the data later and are to be spot checks.
    """

    def __init__(
        self,
        copies: Indices,
        in_file: Indices,
        seed: int,
        queues: Mapping[str, Queue] | None = None,
        owed: Sequence[int] = (),
    ) -> None:
        self.picks: deque[int] = deque()
        """What the learner has chosen, not yet assigned."""
        self.queues = dict(queues or {})
        self._copies, rows = copies, np.arange(len(copies))
        self._in_file = np.isin(rows, in_file)
        self._copies_file = np.isin(copies, copies[in_file])
        self._last_seen = dict.fromkeys(self.queues, time.monotonic())
        self._shuffled = np.random.default_rng([seed, 1]).permutation(len(copies))
        self._drawn, self._owed = 0, dict.fromkeys(owed)

    def queue(self, tab: str, claimed: Iterable[tuple[int, bool]] = ()) -> Queue:
        """The tab's queue. If it lost that by being idle, the rows it `claimed` that are free."""
        now = self._last_seen[tab] = time.monotonic()
        for idle in [t for t in self.queues if now - self._last_seen[t] > _IDLE_SECONDS]:
            self.picks.extendleft(row for row, check in self.queues.pop(idle).items() if not check)
            self._drawn = 0
        if tab not in self.queues:
            held = self.held()
            self.queues[tab] = {row: check for row, check in claimed if row not in held}
        return self.queues[tab]

    def held(self) -> Queue:
        return {row: check for queue in self.queues.values() for row, check in queue.items()}

    def put_back(self, tab: str, answer: Answer) -> None:
        """Make an undone answer's row the next that the tab sees."""
        self.queues[tab] = {answer.row: bool(answer.spot_check)} | self.queues[tab]

    def start_over(self, tab: str) -> None:
        """Forget the picks, and all of the tab's queue but the row that it shows."""
        self.picks.clear()
        self.queues[tab] = dict(list(self.queues[tab].items())[:1])
        self._drawn = 0

    def fill(self, tab: str, answers: Mapping[int, Answer], is_finding: bool = False) -> Queue:
        """Fill the tab's queue at once. There are no spot checks while a class is being found."""
        for other, queue in self.queues.items():
            self.queues[other] = {
                row: check
                for row, check in queue.items()
                if row not in answers and not self._in_file[row]
            }
        queue, held = self.queues[tab], self.held()
        checks = sum(answer.spot_check for answer in answers.values()) + sum(held.values())
        shortest = _SHORTEST_WHEN_FINDING if is_finding else _SHORTEST_QUEUE

        def is_free(row: int) -> bool:
            return row not in answers and row not in held and not self._in_file[row]

        asked = set(self._copies[[*answers, *held]].tolist())

        def is_new(row: int) -> bool:
            first = self._copies[row]
            return first not in asked and not self._copies_file[row] and row not in self._owed

        while len(queue) < QUEUE_LENGTH:
            owed = next(filter(is_free, self._owed), None)
            is_due = owed is not None or checks < (len(answers) + len(held) + 1) // SPOT_CHECK_EVERY
            follows_check = next(reversed(queue.values()), False)  # arrears are made up gradually
            is_check = is_due and not (is_finding or follows_check)
            row = owed if is_check else next(filter(is_new, self._take_picks()), None)
            if row is None and (is_check or len(queue) < shortest):
                row = next(filter(is_new, self._draw(laps=1)), None)
                if row is None:  # a copy is no evidence of how good the model is
                    row, is_check = next(filter(is_free, self._draw(laps=2)), None), False
            if row is None:
                break
            queue[row] = held[row] = is_check
            checks += is_check
            asked.add(int(self._copies[row]))
        if not queue and held:  # The last rows of all may be with a tab that was closed.
            queue.update([held.popitem()])
        return queue

    def _take_picks(self) -> Iterable[int]:
        while self.picks:
            yield self.picks.popleft()

    def _draw(self, laps: int) -> Iterable[int]:
        while self._drawn < laps * len(self._shuffled):
            self._drawn += 1
            yield int(self._shuffled[(self._drawn - 1) % len(self._shuffled)])
