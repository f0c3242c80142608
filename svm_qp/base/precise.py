"""Kernel sums in twofold precision, for multipliers so large that float64 loses the margins in Σα·y·k."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from svm_qp.base.arrays import ROUNDOFF, Array, dense, spans
from svm_qp.base.tiles import Strip, Tiles
from svm_qp.base.twofold import TWOFOLD_ROUNDOFF, Twofold
from svm_qp.kernels import RBF, Function, Kernel, Polynomial, Precomputed, RationalQuadratic

MOST_VALUES = 2**24  # 270 MB
MOST_WORK = 5e8  # twofold operations: some ten seconds
TILE = 2**13  # values at a time: the many temporaries must stay in the processor's cache


def _values(kernel: Kernel, A: Array, B: Array) -> Twofold:
    """k(A[i], B[j]), from the kernel's own formula."""
    features = spans(A.shape[1], max(1, TILE // (len(A) * len(B))))
    pairs = ((Twofold.of(A.T[part, :, None]), B.T[part, None]) for part in features)
    if isinstance(kernel, Polynomial):
        return (reduce(add, ((a * b).sum() for a, b in pairs)) * kernel.gamma + kernel.coef0) ** kernel.degree
    squares = reduce(add, (((a - b) ** 2).sum() for a, b in pairs))
    if isinstance(kernel, RBF):
        return (squares * -kernel.gamma).exp()
    assert isinstance(kernel, RationalQuadratic)
    return ((squares / kernel.length_scale / kernel.length_scale / (2 * kernel.alpha) + 1).log() * -kernel.alpha).exp()


class PreciseTiles(Tiles):
    """The values of `source`, k(A[i], B[j]), whose sums are right to the last bit. Given values count as exact."""

    def __init__(self, source: Tiles, kernel: Kernel, A: Any, B: Any) -> None:
        self.source, self.kernel, self.A, self.B = source, kernel, A, B
        self.given = isinstance(kernel, Precomputed | Function)
        self.depth = 1 if self.given else A.shape[1] + 16
        self.kept: dict[int, Twofold] = {}

    def affords(self, columns: int) -> bool:
        """Whether so many columns are within the limits of memory and time."""
        return 0 < self.A.shape[0] * columns <= min(MOST_VALUES, MOST_WORK / self.depth)

    def _keep(self, numbers: Array) -> None:
        count, missing = self.A.shape[0], np.array([j for j in numbers if j not in self.kept], np.intp)
        most = max(1, 2**22 // self.depth)  # rows that may be made dense
        for across in spans(len(missing), min(64, most)):
            fresh = Twofold.of(np.empty((len(missing[across]), count)))
            for down in spans(count, min(TILE // len(missing[across]), most)):
                if self.given:
                    fresh[:, down] = self.source.block(np.arange(count)[down], missing[across]).T
                else:
                    fresh[:, down] = _values(self.kernel, dense(self.B[missing[across]]), dense(self.A[down]))
            self.kept.update({j: fresh[place] for place, j in enumerate(missing[across])})

    def columns(self, numbers: Array) -> Twofold:
        """These columns, one to a row. Each is computed once."""
        self._keep(numbers)
        found = [self.kept[j] for j in numbers]
        shape = len(found), self.A.shape[0]
        return Twofold(np.reshape([v.head for v in found], shape), np.reshape([v.tail for v in found], shape))

    def sums(self, columns: Array, factors: Twofold) -> Twofold:
        """Σ factors·k(columns, x), for every row x."""
        self._keep(columns)
        parts = spans(len(columns), 1 + 4 * TILE // self.A.shape[0])
        terms = ((self.columns(columns[part]) * factors[part, None]).sum() for part in parts)
        return reduce(add, terms, Twofold.of(np.zeros(self.A.shape[0])))

    def times(self, rows: Array, columns: Array, factors: Array, dtype: Any = np.float64) -> Array:
        return self.sums(columns, Twofold.of(factors)).head[rows]

    def strip(self, columns: Array, dtype: Any) -> Strip:
        return self.source.strip(columns, dtype)

    def diagonal(self) -> Array:
        return self.source.diagonal()

    def roundoff(self, rows: Array) -> float:
        return self.source.roundoff(rows) * self.depth * TWOFOLD_ROUNDOFF / ROUNDOFF
