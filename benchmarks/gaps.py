"""Every contender's gap, in plain NumPy and scikit-learn, so that svm_qp does not mark its own work."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels


class Expansion(NamedTuple):
    """f(x) = Σ signed·k(row, x) + b, with signed = α∘y for every training row."""

    signed: np.ndarray
    b: float


def _feasible(signed: np.ndarray, y: np.ndarray, C: float) -> np.ndarray:
    """α∘y after α is clipped to its box and the heavier class is shrunk. Only then is the dual a bound."""
    alpha = np.clip(signed * y, 0, C)
    negative, positive = alpha[y < 0].sum(), alpha[y > 0].sum()
    return y * alpha * min(negative, positive) / np.where(y > 0, positive, negative)


def _loss(values: np.ndarray, y: np.ndarray, C: float) -> float:
    return C * np.maximum(0, 1 - y * values).sum()


def linear_gap(X: Any, y: np.ndarray, C: float, w: np.ndarray, b: float, alpha: np.ndarray) -> float:
    """(primal at w, b − dual at α)/primal. The linear peers give no α, so they are lent the optimal one."""
    signed = _feasible(alpha * y, y, C)
    primal = w @ w / 2 + _loss(X @ w + b, y, C)
    return float(1 - (signed @ y - np.square(X.T @ signed).sum() / 2) / primal)


def kernel_gaps(X: Any, y: np.ndarray, C: float, kernel: dict, answers: Mapping[str, Expansion]) -> dict[str, float]:
    """Each answer's own relative duality gap, all from one pass over the kernel. `kernel` is in SVC's terms."""
    if not answers:
        return {}
    signed = np.column_stack([_feasible(answer.signed, y, C) for answer in answers.values()])
    used = signed.any(axis=1)
    if sparse.issparse(X) and X.shape[1] <= 1000:
        X = X.toarray()
    support, weights, step = X[used], signed[used], max(256, 2**21 // used.sum())
    settings = {"metric": kernel["kernel"], "filter_params": True, **kernel}
    sums = np.vstack([pairwise_kernels(X[i : i + step], support, **settings) @ weights for i in range(0, len(y), step)])
    gaps = {}
    for (name, answer), coefficients, values in zip(answers.items(), signed.T, sums.T, strict=True):
        half_norm = coefficients @ values / 2
        gaps[name] = float(1 - (coefficients @ y - half_norm) / (half_norm + _loss(values + answer.b, y, C)))
    return gaps
