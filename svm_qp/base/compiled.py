"""How loops are compiled, and the loops that several floors use."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from svm_qp.base.arrays import Array, spans
from svm_qp.base.threads import in_parallel

# Sums may be reordered, which lets them vectorise. Infinities keep their meaning: a hard margin has C = inf.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(function, **_OPTIONS)


@compiled
def add_rows(total: Array, table: Array, rows: Array, factors: Array, start: int) -> None:
    """total += factors @ table[rows, start:start + len(total)], without copying the rows."""
    for k in range(len(rows)):
        row, factor = table[rows[k], start:], factors[k]
        for j in range(len(total)):
            total[j] += factor * row[j]


@compiled
def sparse_times_dense(values: Array, columns: Array, starts: Array, rows: Array, table: Array, product: Array) -> None:
    """product = A[rows] @ table for a CSR matrix A. SciPy's loop does not use wide registers."""
    for i in range(len(rows)):
        total = product[i]
        for j in range(len(total)):
            total[j] = 0
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            row, factor = table[np.uintp(columns[k])], values[k]
            for j in range(len(total)):
                total[j] += factor * row[j]


@compiled
def _copy_entries(table: Array, rows: Array, columns: Array, block: Array) -> None:
    for i in range(len(rows)):
        row, line = table[rows[i]], block[i]
        for j in range(len(columns)):
            line[j] = row[np.uintp(columns[j])]


def submatrix(table: Array, rows: Array, columns: Array) -> Array:
    """table[rows][:, columns], several times faster than NumPy's indexing."""
    block = np.empty((len(rows), len(columns)), table.dtype)
    parts = spans(len(rows), max(1, 2**20 // max(1, len(columns))))
    in_parallel(lambda part: _copy_entries(table, rows[part], columns, block[part]), parts)
    return block
