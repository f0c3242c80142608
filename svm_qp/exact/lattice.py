"""The whole numbers z that bring A·z near a target: Lenstra, Lenstra and Lovász's reduction, then Babai's rounding."""

from collections.abc import Callable

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.compiled import compiled_in_order

SLICE = 2**26  # operations between which Ctrl-C is heard
SLICES = 150


def nearest_combination(triangle: Array, target: Array, expired: Callable[[], bool] = bool) -> Array:
    """Whole numbers z with triangle·z near the target. Rounding each of the real solution's can be far worse.

    >>> nearest_combination(np.array([[1.0, 1.001], [0.0, 1e-6]]), np.array([0.25, 0.0]))
    array([-250.,  250.])
    """
    count = len(target)
    vectors = np.column_stack([np.vstack([triangle.T, target]), np.eye(count + 1, count)])
    k, slices = 1, 0
    while k <= count:  # with no time left, the target is rounded on the vectors as they are
        k, slices = _reduce(vectors, count, k if slices < SLICES and not expired() else count), slices + 1
    return -vectors[count, count:] + 0.0


@compiled_in_order
def _reduce(vectors: Array, count: int, k: int) -> int:
    """A slice of the work, from row k on. Gives the row to go on with.

    Each row is a vector, then its recipe in the first ones. The last row is shortened by all, and never swapped.
    """
    work = 0
    while k <= count and work < SLICE:
        work += 8 * count
        for j in range(k - 1, -1, -1):
            times = np.rint(vectors[k, j] / vectors[j, j])
            if times:
                work += count
                for i in range(2 * count):
                    vectors[k, i] -= times * vectors[j, i]
        length = np.hypot(vectors[k, k - 1], vectors[k, k]) if k < count else np.inf
        if not length < 0.98 * abs(vectors[k - 1, k - 1]):
            k += 1
            continue
        cosine, sine = vectors[k, k - 1] / length, vectors[k, k] / length
        for i in range(2 * count):
            vectors[k, i], vectors[k - 1, i] = vectors[k - 1, i], vectors[k, i]
        for i in range(k - 1, count + 1):  # turn the axes, so that the vectors form a triangle again
            first, second = vectors[i, k - 1], vectors[i, k]
            vectors[i, k - 1], vectors[i, k] = cosine * first + sine * second, cosine * second - sine * first
        vectors[k - 1, k] = 0
        k = max(k - 1, 1)
    return k
