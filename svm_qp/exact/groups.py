"""Rows merged into weighted groups, and the way back."""

import numpy as np
from scipy import sparse

from svm_qp.base.arrays import Array, Matrix, is_sparse, squared_norms
from svm_qp.base.rows import Block


def averaging(labels: Array, weights: Array, totals: Array) -> Matrix:
    """The sparse matrix, groups by rows, that takes each group's weighted mean."""
    shares = weights / np.where(totals > 0, totals, 1)[labels]
    starts = np.arange(len(labels) + 1, dtype=labels.dtype)
    return sparse.csc_array((shares, labels, starts), shape=(len(totals), len(labels)))


def centroids(block: Block, labels: Array, count: int) -> Block:
    """Each group's weighted mean, label and total weight."""
    totals = np.bincount(labels, block.weights, count)
    mean = averaging(labels, block.weights, totals)
    y = np.empty(count)
    y[labels] = block.y
    return Block((mean.tocsr() if is_sparse(block.X) else mean) @ block.X, y, totals)


def density(alpha: Array, totals: Array, C: float) -> Array:
    """Each group's α per unit of weight, which its rows share. It is exactly C where the group is at its bound."""
    shared = alpha / np.where(totals > 0, totals, 1)
    return np.where(shared >= C * (1 - 1e-14), C, shared)


def first_copies(X: Matrix) -> Array:
    """For each row, the number of a row with identical values that stands for all its copies."""
    count = X.shape[0]
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    prints = X @ direction if is_sparse(X) else np.einsum("ij,j->i", X, direction)  # BLAS rounds by position
    first, rows = np.arange(count), np.argsort(prints)
    while len(rows):
        starts = np.concatenate([[True], prints[rows[1:]] != prints[rows[:-1]]])
        leaders = rows[starts][np.cumsum(starts) - 1][~starts]
        rows = rows[~starts]
        same = squared_norms((X[rows] != X[leaders]).astype(np.float32)) == 0
        first[rows[same]] = leaders[same]
        rows = rows[~same]  # equal prints by chance: they get a leader of their own
        if len(rows) and not same.any() and len(rows) > 1000:
            break
    return first
