"""Kernel values that are computed once, and then serve many fits."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.compiled import submatrix, weighted_rows
from svm_qp.base.tiles import Strip, Tiles


class KeptTiles(Tiles):
    """The Gram matrix of some `members` of a `source`, in float64. Each row is stored when it is first needed."""

    def __init__(self, source: Tiles, members: Array, table: Array | None = None) -> None:
        count = len(members)
        self.source, self.members, self.depth, self.fits_single = source, members, source.depth, source.fits_single
        self.table = np.empty((count, count)) if table is None else table  # memory is taken only as it is written
        self.slot, self.used = (np.full(count, -1), 0) if table is None else (np.arange(count), count)

    def slots(self, rows: Array) -> Array:
        """Where these distinct rows are in `table`."""
        slots = self.slot[rows]
        if self.used == len(self.members) or slots.min(initial=0) >= 0:
            return slots
        missing = rows[slots < 0]
        self.source.block(self.members[missing], self.members, out=self.table[self.used : self.used + len(missing)])
        self.slot[missing] = np.arange(self.used, self.used + len(missing))
        self.used += len(missing)
        return self.slot[rows]

    def among(self, rows: Array) -> "KeptTiles":
        """The Gram matrix of fewer members, copied from this one."""
        return KeptTiles(self.source, self.members[rows], submatrix(self.table, self.slots(rows), rows))

    def product(self, columns: Array, factors: Array) -> Array:
        """K[:, columns] @ factors."""
        return weighted_rows(self.table, self.slots(columns), factors)

    def times(self, rows: Array, columns: Array, factors: Array, dtype: Any = np.float64) -> Array:
        return self.product(columns, factors)[rows]

    def strip(self, columns: Array, dtype: Any) -> Strip:
        values = self.source.strip(self.members[columns], dtype)
        return lambda rows: values(self.members[rows])

    def diagonal(self) -> Array:
        return self.source.diagonal()[self.members]

    def roundoff(self, rows: Array) -> float:
        return self.source.roundoff(self.members[rows])


def fits_in(budget: float, count: int) -> bool:
    """Whether a Gram matrix, and as much again to factor a part of it, fit in `budget` bytes."""
    return 16 * count**2 <= budget
