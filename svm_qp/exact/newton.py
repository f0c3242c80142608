"""The exact finish: a proximal Newton method that ends on the optimal active set.

Each round moves β to the dual optimum that is penalised by (β − anchor)²/(2·stiffness), and the next round is
anchored there. Within a round, β = clip(anchor + stiffness·(y − f(x))), and (w, b) minimises a smoothed hinge
whose corner is C/stiffness wide. That function is piecewise quadratic, so Newton steps with an exact line search
end on it. Multipliers at a bound are clipped to it exactly, and the penalty keeps every system regular, however
many rows tie on the margin. From a good start it is one solve on the active set; from none it still converges.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.exact.loops import advance, measure
from svm_qp.exact.spaces import FeatureSpace, KernelSpace

ROUNDS = 120
STEPS = 200


class Box(NamedTuple):
    """The dual, in β = α·y: min ½‖Σβφ‖² − target·β, with low <= β <= high and Σβ + excess = 0.

    `target` is y, less the scores of any rows held fixed; `excess` is the sum of those rows' β.
    """

    y: Array
    target: Array
    low: Array
    high: Array
    weights: Array
    excess: float = 0.0

    @classmethod
    def of(cls, y: Array, upper: Array, weights: Array) -> "Box":
        positive = y > 0
        return cls(y, y, np.where(positive, 0.0, -upper), np.where(positive, upper, 0.0), weights)


@dataclass(frozen=True, eq=False)
class Point:
    """An iterate. Where `overlap` is set, |β| are hull weights that prove the classes inseparable."""

    beta: Array
    w: Array
    b: float
    stiffness: float = 0.0  # the one to go on with; 0 asks for a choice
    overlap: bool = False


def newton(
    space: FeatureSpace | KernelSpace,
    box: Box,
    start: Point,
    *,
    goal: float = 0.0,
    find_overlap: Callable[[Array], Array | None] | None = None,
    report: Callable[[float, float], None] | None = None,
) -> Point:
    """Iterate until no margin is off by more than `goal`, or by more than rounding, or until time is up."""
    low, high = box.low, box.high
    ease = _ease(box.weights)
    side = np.empty(len(ease), np.int8)
    point = best = replace(start, beta=np.minimum(np.maximum(start.beta, low), high))
    best_merit, stale, settled, previous, suspicion = math.inf, 0, False, math.inf, 1e3
    for round_ in range(ROUNDS):
        beta, w, b, stiffness = point.beta, point.w, point.b, point.stiffness
        scores = space.scores(w)
        error = box.target - scores - b
        violation, mass, total, loss, force, room = measure(beta, low, high, error, ease, side)
        noise, length = space.noise(w, b), space.dot(w, scores, w)
        drift = space.combine(beta) - w
        unrest = (_squared(space, drift) + abs(total + box.excess) / 1e3) / mass if mass else math.inf
        if report is not None:
            report(length / 2 + loss, mass - length / 2 if unrest < 1e-18 else 0.0)
        merit = violation + unrest
        if not math.isfinite(violation + mass + length):
            break
        stale = 0 if merit < best_merit / 2 else stale + 1
        if merit < best_merit or not math.isfinite(best_merit):
            best, best_merit = point, merit
        exact = settled and violation <= (8 if violation > previous / 4 else 1) * noise and unrest <= 1e-17
        if exact or (stale >= 3 and best_merit < 1e-9 + 64 * noise) or (merit <= goal and round_):
            lift = 2 * noise + min(violation, best_merit)
            if goal or not 1e-12 * mass < room * lift < math.inf:
                return point if exact else best
            return _lifted(space, box, point if exact else best, lift)
        if find_overlap is not None and mass > suspicion * length:  # at a hard-margin optimum, Σα = ‖w‖²
            suspicion = 1e3 * min(mass / (length or 1e-300), 1e3 * suspicion)
            proof = find_overlap(np.abs(beta))
            if proof is not None:
                return Point(proof * box.y, w, b, overlap=True)
        if space.watch.expired() or stale > 40:
            break
        if not stiffness:
            stiffness = _first_stiffness(space, box, ease, force, violation)
        elif round_ and violation > previous / 300:
            stiffness = _stiffer(space, stiffness, settled, force, noise, violation)
        if stiffness != point.stiffness:
            space.forget()
        previous = violation
        try:
            point, settled = _round(space, box, replace(point, stiffness=stiffness), ease, error, side, noise)
        except FloatingPointError:
            break
    return best


def _squared(space: FeatureSpace | KernelSpace, v: Array) -> float:
    return float(v @ v) if isinstance(space, FeatureSpace) else abs(float(space.scores(v) @ v))


def _lifted(space: FeatureSpace | KernelSpace, box: Box, point: Point, lift: float) -> Point:
    """Aim just outside the margin. Under a huge C, a row that rounding leaves inside would dominate the loss."""
    return newton(space, box._replace(target=box.target + lift * box.y), point, goal=lift / 4)


def _ease(weights: Array) -> Array:
    """Each row's share of the stiffness. Following the weight gives every row a corner of the same width."""
    lightest, heaviest = weights.min(), weights.max()
    if lightest == heaviest:
        return np.ones(len(weights))
    live = weights if lightest > 0 else weights[weights > 0]
    usual = np.partition(live, len(live) // 2)[len(live) // 2]
    return np.minimum(np.maximum(weights / usual, 1e-3), 1e3)


def _first_stiffness(space: FeatureSpace | KernelSpace, box: Box, ease: Array, force: float, violation: float) -> float:
    if force:
        return force / min(max(violation, 1e-9), 1.0) * WARM
    C = float(((box.high - box.low) / ease).max())
    return min(C / 2, COLD / (space.typical or 1.0))


WARM = 1.0
COLD = 100.0
GROW = 5.0


def _stiffer(
    space: FeatureSpace | KernelSpace,
    stiffness: float,
    settled: bool,
    force: float,
    noise: float,
    violation: float,
) -> float:
    """Stiffen, but never so far that rounding in a margin moves a multiplier by much."""
    limit = 1e-4 * force / noise
    if isinstance(space, KernelSpace):
        limit = min(limit, 1e13 / (space.typical or 1.0))
    return max(min(stiffness * (30 if settled else GROW), limit), stiffness / 10)


def _round(
    space: FeatureSpace | KernelSpace,
    box: Box,
    point: Point,
    ease: Array,
    error: Array,
    side: Array,
    noise: float,
) -> tuple[Point, bool]:
    """One proximal round. It is *settled* if it ends with a full step that moves no row to another side.

    The first step keeps the anchor's own sides, which predicts well after the stiffness has changed.
    """
    anchor, w, b, low, high = point.beta, point.w, point.b, box.low, box.high
    stiffness = point.stiffness * ease
    beta = anchor
    for count in range(STEPS):
        free = (side == 0).nonzero()[0]
        base = np.where(side, np.where(side < 0, low, high), beta)
        drift, excess, firm = space.combine(base) - w, float(base.sum()) + box.excess, stiffness[free]
        if len(free):
            dw, db, change = space.step(free, firm, drift, error[free] - (base - anchor)[free] / firm, excess)
            base[free] += change
        else:
            dw, db = drift, excess / point.stiffness
        move = space.scores(dw)
        slope, curvature = space.dot(dw, move, w) - db * box.excess, space.dot(dw, move, dw)
        move += db
        t, wrong, decrease = advance(anchor, stiffness, low, high, error, move, slope, curvature, noise, side)
        w, b, beta = w + t * dw, b + t * db, beta + t * (base - beta)
        if not wrong and (len(free) or not db):
            snapped = _snap(base, box, free)
            return Point(snapped, w, b, point.stiffness), snapped is base
        implied = np.minimum(np.maximum(anchor + stiffness * error, low), high)
        gain = implied - anchor
        if wrong and (t or count) and decrease <= LOOSE * float(gain @ (gain / stiffness)) or space.watch.expired():
            break
        if not wrong:
            side[:] = np.where(implied <= low, -1, implied >= high)
    return Point(implied, w, b, point.stiffness), False


LOOSE = 0.02


def _snap(beta: Array, box: Box, free: Array) -> Array:
    """Put the multipliers that are past a bound, or within rounding of one, exactly on it."""
    values, low, high = beta[free], box.low[free], box.high[free]
    reach = 1e-12 * np.minimum(high - low, np.abs(values).max(initial=0) + 1e-3 * np.abs(beta).max())
    under, over = values <= low + reach, values >= high - reach
    if not (under | over).any():
        return beta
    snapped = beta.copy()
    snapped[free] = np.where(under, low, np.where(over, high, values))
    return snapped
