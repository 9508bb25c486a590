"""What a solve may spend, and what it has spent. Work is counted in multiply-adds, never timed."""

import time
from dataclasses import dataclass

# What these take, measured against the tiled product.
STEP_COST = 20  # for each variable in an SMO step
ROUND_COST = 3e6  # choosing variables, and calling the compiled functions for them


@dataclass
class Budget:
    """Limits on SMO steps, work and the monotonic clock, and the counts so far."""

    max_steps: int
    max_work: float
    deadline: float
    steps: int = 0
    work: float = 0.0

    def spend(self, steps: int, work: float) -> None:
        self.steps, self.work = self.steps + steps, self.work + work

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps

    @property
    def exhausted(self) -> bool:
        """Whether the steps, the work or the time have run out."""
        return (
            self.steps_left <= 0 or self.work >= self.max_work or time.monotonic() >= self.deadline
        )
