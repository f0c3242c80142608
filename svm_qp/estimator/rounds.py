"""`max_iter` and `n_iter_`. Engines look at the watch once a round, so that is where rounds are counted."""

import math
from typing import NamedTuple

from svm_qp.answer.solution import Solution
from svm_qp.base.watch import Watch


class Fitted(NamedTuple):
    """One pair's answer, and the rounds that it took."""

    solution: Solution
    rounds: int


class CountingWatch(Watch):
    """A watch that also runs out after `max_rounds`."""

    max_rounds = math.inf
    looks = 0

    def expired(self) -> bool:
        self.looks += 1
        return super().expired() or self.spent

    @property
    def spent(self) -> bool:
        return self.looks > self.max_rounds

    @property
    def rounds(self) -> int:
        return int(min(max(self.looks, 1), self.max_rounds))
