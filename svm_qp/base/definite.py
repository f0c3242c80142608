"""Gram matrices: whether one is valid, and its factor."""

import numpy as np
from scipy.linalg import eigvalsh, lapack

from svm_qp.base.arrays import ROUNDOFF, Array, spans
from svm_qp.base.threads import cores, in_parallel

WHOLE = 1000  # rows up to which one core factors a matrix
PANEL = 192


def cholesky(matrix: Array) -> Array | None:
    """L with LLᵀ = matrix, in the lower triangle; None if there is none. The symmetric input is overwritten."""
    matrix = matrix.T if matrix.flags.c_contiguous else matrix
    if len(matrix) <= WHOLE:
        factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
        return None if failed else factor
    from svm_qp.base.blas import eliminate, new_sizes

    # Our own threads share each panel. BLAS's spin while they wait, and are many times slower on a busy machine.
    matrix, order = np.asfortranarray(matrix, float), len(matrix)

    def on_rows(first: int, panel: slice, threads: int, divide: bool) -> None:
        height = -(-(order - first) // threads) or 1
        parts = [(top, min(top + height, order)) for top in range(first, order, height)]
        in_parallel(lambda rows: eliminate(matrix, rows, (panel.start, panel.stop), divide, new_sizes()), parts)

    with cores as threads:
        for panel in spans(order, PANEL):
            on_rows(panel.start, panel, threads, divide=False)
            matrix[panel, panel], failed = lapack.dpotrf(matrix[panel, panel], lower=1, clean=0)
            if failed:
                return None
            on_rows(panel.stop, panel, threads, divide=True)
    return matrix


def _came_from_single(K: Array) -> bool:
    """Whether the values use all 24 bits of a float32 and no more. Exact ones, such as counts, use fewer."""
    used = int(np.bitwise_or.reduce(K.view(np.uint64), axis=None))
    return used % 2**30 == 2**29


def check_gram(K: Array, precision: float = ROUNDOFF) -> None:
    """K is square, symmetric and positive semidefinite, to the precision in which it was given."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel must be square, one row and column per sample, not {K.shape}.")
    if _came_from_single(K):  # in a table, from a function, or cast on the way
        precision = max(precision, 2.0**-24)
    size = max(float(K.max()), -float(K.min()), np.finfo(float).tiny)
    for span in spans(len(K), 256):
        lopsided = np.abs(K[span, span.start :] - K[span.start :, span].T) > max(1e-10, 16 * precision) * size
        for i, j in np.argwhere(lopsided)[:1] + span.start:
            raise ValueError(
                f"The kernel matrix is not symmetric: row {i}, column {j} has {K[i, j]:g} but row {j}, "
                f"column {i} has {K[j, i]:g}. A kernel needs k(x, z) = k(z, x)."
            )
    lifted = K / size
    lifted.flat[:: len(K) + 1] += max(256 * ROUNDOFF * len(K), 8 * precision * np.sqrt(len(K)))
    if cholesky(lifted) is None:
        smallest = eigvalsh(K, subset_by_index=[0, 0])[0]
        raise ValueError(
            f"The kernel is indefinite: its matrix has the eigenvalue {smallest:.3g}, so the problem is not "
            "convex. Use a positive semidefinite kernel, or add that much to the diagonal."
        )


def gram_factor(K: Array) -> Array:
    """L with LLᵀ = K and as many columns as K has rank: rows that a linear SVM can run on.

    >>> gram_factor(np.array([[1.0, 2.0], [2.0, 4.0]]))
    array([[1.],
           [2.]])
    """
    factor, order, rank, _ = lapack.dpstrf(K, lower=1)
    return np.tril(factor)[np.argsort(order), :rank] if rank else np.zeros((len(K), 1))
