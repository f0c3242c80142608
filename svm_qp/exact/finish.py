"""The exact finish, applied to a claim."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import Array
from svm_qp.base.problem import Problem
from svm_qp.base.rows import Block, upper_bounds
from svm_qp.base.watch import Watch
from svm_qp.exact.newton import Box, Point, newton
from svm_qp.exact.overlap import overlap_of_features, overlap_of_products
from svm_qp.exact.spaces import FeatureSpace, KernelSpace


class Overlap(Exception):
    """The rows at hand cannot be separated. `weights` prove it; callers map them to their own rows."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights


def finish_features(
    block: Block,
    C: float,
    start: Claim | None,
    watch: Watch,
    *,
    goal: float = 0.0,
    stiffness: float = 0.0,
    report: Callable[[float, float], None] | None = None,
) -> Claim:
    """The optimum on a block of rows. A start may be missing, or may lack its α."""
    X, y, weights = block
    point = Point(np.zeros(len(y)), np.zeros(X.shape[1]), 0.0)
    if start is not None and start.w is not None:
        point = Point(point.beta if start.alpha is None else start.alpha * y, start.w, start.b, stiffness)
    box = Box.of(y, upper_bounds(C, weights), weights)
    find_overlap = None if math.isfinite(C) else partial(overlap_of_features, X, y)
    with np.errstate(all="ignore"):  # overflow ends the iteration, and the certificate then fails
        point = newton(FeatureSpace(X, watch), box, point, goal=goal, find_overlap=find_overlap, report=report)
    if point.overlap:
        raise Overlap(np.abs(point.beta))
    return Claim(np.abs(point.beta), point.b, point.w)


def finish_products(problem: Problem, start: Claim, members: Array, budget: float, watch: Watch) -> Claim:
    """The optimum over the multipliers of some `members`, with the others held as they are."""
    tiles, y = problem.tiles, problem.y
    assert tiles is not None
    beta = start.alpha * y
    others = beta.copy()
    others[members] = 0
    held = np.flatnonzero(others)
    box = Box.of(y[members], problem.upper[members], problem.weights[members])
    box = box._replace(target=box.y - tiles.times(members, held, others[held]), excess=float(others.sum()))
    space = KernelSpace(tiles, members, budget, watch, tiles.noise(held, others[held], 0.0))
    find_overlap = None if math.isfinite(problem.C) else partial(overlap_of_products, problem, members)
    with np.errstate(all="ignore"):
        point = newton(space, box, Point(beta[members], beta[members], start.b), find_overlap=find_overlap)
    others[members] = point.beta
    if point.overlap:
        raise Overlap(np.abs(others))
    return Claim(np.abs(others), point.b)


def violations(problem: Problem, alpha: Array, margins: Array) -> Array:
    """How far each row's margin is from what its α requires."""
    shortfall = 1 - margins
    return np.maximum(shortfall * (alpha < problem.upper), -shortfall * (alpha > 0))


def finish_near_margin(
    problem: Problem,
    claim: Claim,
    margins: Array,
    assess: Callable[[Claim], Solution],
    budget: float,
    watch: Watch,
) -> Solution:
    """Finish on the rows near the margin, and take in more for as long as the others turn out to matter."""
    live = problem.upper > 0
    near, best = np.zeros(len(live), bool), None
    for attempt in range(12):
        off = violations(problem, claim.alpha, margins)
        distance = np.where(live, np.abs(1 - margins), np.inf)
        wanted = (distance <= NEAR * off.max() + 1e-4) | (off > 0)
        room = 2 * np.count_nonzero(near | (claim.alpha > 0) & (claim.alpha < problem.upper)) + 500 * 2**attempt
        if np.count_nonzero(wanted) > room or len(live) <= 400:
            order = np.where(off > 0, -off, distance)
            wanted = live & (order <= np.partition(order, min(room, len(live) - 1))[min(room, len(live) - 1)])
        near |= wanted | (claim.alpha > 0) & (claim.alpha < problem.upper)
        claim = finish_products(problem, claim, np.flatnonzero(near), budget, watch)
        solution = assess(claim)
        best = solution if best is None else better(best, solution)
        margins = solution.functional_margin
        off = violations(problem, claim.alpha, margins)
        if off[~near].max(initial=0) <= max(1e-11, off[near].max()) or watch.expired():
            break
    assert best is not None
    return best


NEAR = 3.0


def better(first: Solution, second: Solution) -> Solution:
    """The one nearer to being certified; the second if both are."""

    def distance(solution: Solution) -> float:
        proof = solution.certificate
        return 0.0 if proof.ok else max(abs(proof.gap) + proof.rounding, *proof.residuals.values())

    return min(second, first, key=distance)
