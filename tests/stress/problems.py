"""Problem k is drawn from seed k alone. Each hardship is drawn independently of the others.

| what | chance | range (log-uniform where it spans decades) |
|---|---|---|
| shape | 84% small, 10% wide, 6% large | 4-60 × 1-12; 4-30 × 50-400; 400-6,000 × 2-20 (1,200 rows with a kernel) |
| kernel | 50% linear | else Gaussian 18%, polynomial 14%, and 6% each of the other three |
| labels | 45% a planted plane, 45% a noisy one, 10% random | half the planted margins are thin: 1e-7 to 0.1 |
| C | 20% inf, 40% usual, 40% extreme | 0.01 to 100; 1e-6 to 1e8 |
| one scale for all features | 30% | 1e-8 to 1e8 |
| a scale for each feature | 15% | between two draws from 1e-8 to 1e8 |
| offset | 20% | 1 to 1e8 times the feature's scale |
| sparse | 25% | 10% to 60% stored |
| lopsided classes | 20% | 1:3 to 1:1,000, and at least one row |
| duplicates, conflicting labels | 20%, 10% | up to half the rows; up to three rows |
| whole-number features, rank deficiency | 15% each | ties; columns that are sums of others |
| constant columns, empty columns | 15% each | up to three |
| weights | 10% each: mild, with zeros, extreme | 0.2 to 5; a third are 0; 1e-6 to 1e6 |

Kernel parameters follow the data's scale, as a user's would.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from svm_qp import kernels

KERNELS = {"linear": 0.5, "rbf": 0.18, "polynomial": 0.14, "rational": 0.06, "precomputed": 0.06, "function": 0.06}


@dataclass(frozen=True)
class Laplacian:
    """exp(−‖x − z‖₁/length), as a user's function of two sets of rows."""

    length: float

    def __call__(self, A, B):
        A, B = (rows.toarray() if sparse.issparse(rows) else rows for rows in (A, B))
        return np.exp(-cdist(A, B, "cityblock") / self.length)


@dataclass(frozen=True, eq=False)
class Problem:
    seed: int
    points: np.ndarray  # dense rows, or the Gram matrix of a precomputed kernel
    y: np.ndarray  # ±1
    C: float
    kernel_name: str
    kernel: Any
    weights: np.ndarray | None = None
    is_sparse: bool = False
    nu: float = 0.5  # for the reduced hulls, which have no C
    normal: np.ndarray | None = None  # of the planted plane, which rounding or a conflict may have spoilt
    hardships: tuple[str, ...] = ()

    @property
    def X(self):
        return sparse.csr_array(self.points) if self.is_sparse else self.points.copy()

    @property
    def recipe(self):
        rows, columns = self.points.shape
        return ", ".join([f"{rows}×{columns}", self.kernel_name, f"C={self.C:.2g}", *self.hardships])


class Dice:
    """A generator that remembers which hardships came up."""

    def __init__(self, seed):
        self.rng, self.hardships = np.random.default_rng(seed), []

    def chance(self, probability, hardship=None):
        drawn = self.rng.random() < probability
        if drawn and hardship:
            self.hardships.append(hardship)
        return drawn

    def spread(self, low, high, size=None):
        return np.exp(self.rng.uniform(math.log(low), math.log(high), size))

    def amount(self, hardship, low, high):
        value = float(self.spread(low, high))
        self.hardships.append(f"{hardship} {value:.2g}")
        return value


def draw(seed):
    """The problem of a seed."""
    dice = Dice(seed)
    name = str(dice.rng.choice(list(KERNELS), p=list(KERNELS.values())))
    is_sparse = dice.chance(0.25, "sparse")
    points = _points(dice, _shape(dice, name), is_sparse)
    y, normal = _label(dice, points)
    _repeat_rows(dice, points, y)
    points = _add_columns(dice, points)
    points, scales = _change_units(dice, points)
    if normal is not None:
        normal = np.pad(normal, (0, len(scales) - len(normal))) / scales
    weights = _weights(dice, y)
    C = float(dice.rng.choice([math.inf, dice.spread(0.01, 100), dice.spread(1e-6, 1e8)], p=[0.2, 0.4, 0.4]))
    positive_share = np.average(y > 0, weights=weights)
    nu = float(dice.rng.uniform(0.1, 1) * 2 * min(positive_share, 1 - positive_share))
    kernel = _kernel(dice, name, points)
    if name == "precomputed":
        centred = points - points.mean(axis=0)
        points, normal = centred @ centred.T, None
    return Problem(seed, points, y, C, name, kernel, weights, is_sparse, nu, normal, tuple(dice.hardships))


def _shape(dice, kernel_name):
    large = (400, 6001 if kernel_name == "linear" else 1201), (2, 21)
    ranges = [((4, 61), (1, 13)), ((4, 31), (50, 401)), large][dice.rng.choice(3, p=[0.84, 0.1, 0.06])]
    return tuple(int(dice.spread(*limits)) for limits in ranges)


def _points(dice, shape, is_sparse):
    points = dice.rng.normal(size=shape)
    if dice.chance(0.15, "whole numbers"):
        points = np.round(1.5 * points)
    return points * (dice.rng.random(shape) < dice.rng.uniform(0.1, 0.6)) if is_sparse else points


def _label(dice, points):
    """Labels, and the planted plane's normal if there is one. Planting moves rows along the first feature."""
    rng, (count, width) = dice.rng, points.shape
    ratio = dice.amount("class ratio", 3, 1000) if dice.chance(0.2) else rng.uniform(1, 2)
    kind = str(rng.choice(["planted", "noisy", "random"], p=[0.45, 0.45, 0.1]))
    dice.hardships.append(kind)
    normal = np.append(1.0, rng.normal(size=width - 1))
    normal /= np.linalg.norm(normal)
    scores = points @ normal
    seen = {"planted": scores, "noisy": scores + rng.normal(0, 0.6, count), "random": rng.random(count)}[kind]
    minority = np.argsort(seen)[-max(1, round(count / (1 + ratio))) :]
    y = np.full(count, -1)
    y[minority] = 1
    if kind == "planted":
        margin = dice.amount("margin", 1e-7, 0.1) if dice.chance(0.5) else rng.uniform(0.1, 1)
        distance = y * (scores - scores[minority[0]])
        wanted = np.maximum(distance, margin)
        for label in (-1, 1):  # enough rows on the margin that no other plane does much better
            wanted[np.flatnonzero(y == label)[: width + 1]] = margin
        points[:, 0] += y * (wanted - distance) / normal[0]
    return y * rng.choice([-1, 1]), normal if kind == "planted" else None


def _repeat_rows(dice, points, y):
    rng = dice.rng
    if dice.chance(0.2, "duplicates"):
        for row in rng.choice(len(y), rng.integers(1, len(y) // 2 + 1)):
            points[row] = points[rng.choice(np.flatnonzero(y == y[row]))]
    if dice.chance(0.1, "conflicts"):
        for row in rng.choice(len(y), rng.integers(1, 4)):
            points[row] = points[rng.choice(np.flatnonzero(y != y[row]))]


def _add_columns(dice, points):
    rng, (count, width) = dice.rng, points.shape
    columns = [points]
    if dice.chance(0.15, "rank deficient"):
        columns.append(points @ rng.integers(-1, 2, (width, rng.integers(1, 6))))
    if dice.chance(0.15, "constant columns"):
        columns.append(np.tile(rng.normal(size=rng.integers(1, 4)), (count, 1)))
    if dice.chance(0.15, "empty columns"):
        columns.append(np.zeros((count, rng.integers(1, 4))))
    return np.hstack(columns)


def _change_units(dice, points):
    width = points.shape[1]
    scales = np.full(width, dice.amount("scale", 1e-8, 1e8) if dice.chance(0.3) else 1.0)
    if dice.chance(0.15):
        scales = dice.spread(*sorted(dice.amount("mixed scale", 1e-8, 1e8) for _ in range(2)), width)
    if dice.chance(0.2):
        points = points + dice.amount("offset", 1, 1e8) * dice.rng.uniform(-1, 1, width) * points.any(axis=0)
    return points * scales, scales


def _weights(dice, y):
    kind = dice.rng.choice(["", "mild weights", "zero weights", "extreme weights"], p=[0.7, 0.1, 0.1, 0.1])
    if not kind:
        return None
    dice.hardships.append(str(kind))
    weights = dice.spread(*((1e-6, 1e6) if kind == "extreme weights" else (0.2, 5)), len(y))
    if kind == "zero weights":
        weights *= dice.rng.random(len(y)) > 1 / 3
        weights[[y.argmin(), y.argmax()]] = 1
    return weights


def _kernel(dice, name, points):
    gamma = float(dice.spread(0.1, 10) / (points.var(axis=0).sum() or 1))
    if name == "polynomial":  # it sees the origin, so its scale is the rows' length and not their spread
        gamma = float(dice.spread(0.3, 3) / ((points**2).sum(axis=1).mean() or 1))
        degree, coef0 = int(dice.rng.integers(2, 5)), float(dice.chance(0.75))
        dice.hardships.append(f"degree {degree}, coef0 {coef0:g}")
        return kernels.Polynomial(degree, gamma, coef0)
    return {
        "linear": kernels.Linear(),
        "rbf": kernels.RBF(gamma),
        "rational": kernels.RationalQuadratic(float(dice.rng.choice([0.5, 1, 3])), (2 * gamma) ** -0.5),
        "precomputed": kernels.Precomputed(),
        "function": Laplacian(math.sqrt(points.shape[1] / gamma)),
    }[name]
