"""scikit-learn's two rules for a kernel's γ."""

import numpy as np

from svm_qp.base.arrays import Array, Matrix, is_sparse, squared_norms

GAMMAS = ("scale", "auto")


def named_gamma(rule: str, X: Matrix, weights: Array | None = None) -> float:
    """γ is 1/features for "auto". "scale" divides that by the variance of X's entries, and is 1 on constant data.

    >>> named_gamma("auto", np.eye(2)), named_gamma("scale", np.eye(2))
    (0.5, 2.0)
    """
    variance = 1.0 if rule == "auto" else _variance(X, weights)
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0


def _variance(X: Matrix, weights: Array | None) -> float:
    """Of all entries, with each row counted as often as its weight says."""
    width = X.shape[1]
    mean = np.average(X @ np.ones(width), weights=weights) / width
    if is_sparse(X):
        centred = type(X)((X.data - mean, X.indices, X.indptr), shape=X.shape)
        squares = squared_norms(centred) + (width - np.diff(X.indptr)) * mean**2
    else:
        squares = squared_norms(X - mean)
    variance = float(np.average(squares, weights=weights)) / width
    return variance if variance > (1e-14 * mean) ** 2 else 0.0  # constant data, but for the mean's rounding
