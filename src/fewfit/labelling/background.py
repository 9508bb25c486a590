"""Work that no key press waits for."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from fewfit.common.messages import InputError, with_flags
from fewfit.common.progress import listening


class Background:
    """A thread that, each time it is woken, calls `step` until that returns False."""

    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        self.problem: str | None = None
        """Why the last step failed, if it did."""
        self._name, self._step = name, step
        self._changed = threading.Condition()
        self._woken = self._working = self._stopped = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._woken or self._working

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._thread.join(timeout=0.5)

    def until_stopped(self) -> AbstractContextManager[None]:
        """Work inside this, on any thread, ends at its next progress report after `stop`."""
        return listening(self._leave_if_stopped)

    def _run(self) -> None:
        while self._next_round():
            try:
                with self.until_stopped():
                    while self._step() and not self._stopped:
                        pass
                self.problem = None
            except Exception as error:  # Labelling goes on; the page shows what went wrong.
                self.problem = f"{self._name} failed: {with_flags(str(error))}"
                if not self._stopped and not isinstance(error, InputError):
                    logging.getLogger(__name__).exception(self.problem)

    def _next_round(self) -> bool:
        with self._changed:
            self._working = False
            self._changed.wait_for(lambda: self._woken or self._stopped)
            self._working, self._woken = True, False
            return not self._stopped

    def _leave_if_stopped(self, stage: str, done: float, total: float | None) -> None:
        if self._stopped:
            raise InterruptedError("fewfit was stopped.")
