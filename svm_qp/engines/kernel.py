"""The kernel engine: merge identical rows, search in single precision, finish in double."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import Array
from svm_qp.base.problem import Problem
from svm_qp.base.tiles import StoredTiles
from svm_qp.base.watch import Watch
from svm_qp.engines.decomposition import Goal, search
from svm_qp.exact.box import Box, Overlap
from svm_qp.exact.finish import finish_near_margin
from svm_qp.exact.groups import density
from svm_qp.exact.overlap import find_copies

HANDOVER = 1e-4  # the conflict at which the active set is nearly right, and a factorisation is worth its cost
LOOSE = 1e-6  # a gap this wide is within reach of the search alone


def fit_products(
    problem: Problem,
    alpha: Array | None,
    tol: float,
    budgets: tuple[float, float],
    watch: Watch,
    assess: Callable[[Claim], Solution],
) -> Solution:
    """The best answer found, judged by `assess`. `alpha` is a feasible start, if there is one.

    `budgets` are the bytes for the search and for the finish.
    """
    merged, leader = _merge_copies(problem)

    def assess_shared(claim: Claim) -> Solution:
        if merged is not problem:
            claim = replace(claim, alpha=density(claim.alpha, merged.weights, problem.C)[leader] * problem.weights)
        return assess(claim)

    start = np.zeros(len(leader)) if alpha is None else np.bincount(leader, alpha, len(leader))
    claim, margins = search_margins(merged, start, tol * (tol >= LOOSE), budgets[0], watch)
    if tol >= LOOSE or watch.expired():
        solution = assess_shared(claim)
        if solution.certificate.ok or watch.expired():
            return solution
        margins = solution.functional_margin
    try:
        return finish_near_margin(merged, claim, margins, assess_shared, budgets[1], watch)
    except Overlap as proof:
        raise Overlap(density(proof.weights, merged.weights, math.inf)[leader] * problem.weights) from None


def search_margins(problem: Problem, alpha: Array, gap: float, budget: float, watch: Watch) -> tuple[Claim, Array]:
    """SMO's answer, and the margins that it believes the rows to have."""
    assert problem.tiles is not None
    members = np.flatnonzero(problem.weights)
    box = Box.of(problem.y[members], problem.upper[members], problem.weights[members])
    start = box.clip(alpha[members] * box.y)
    with np.errstate(all="ignore"):
        found = search(problem.tiles, members, box, start, Goal(HANDOVER / (10 if gap else 1), gap), budget, watch)
        b = found.intercept()
    alpha, margins = np.zeros(len(alpha)), np.full(len(alpha), np.inf)
    if not (np.isfinite(found.votes).all() and math.isfinite(b)):
        margins[members] = 0
        return Claim(alpha, 0.0), np.minimum(margins, 2)
    alpha[members], margins[members] = np.abs(found.beta), 1 - box.y * (found.votes - b)
    return Claim(alpha, b), np.minimum(margins, 1e300)


def _merge_copies(problem: Problem) -> tuple[Problem, Array]:
    """The problem with each row's weight moved to one leader among its copies, and each row's leader."""
    count = len(problem.y)
    rows = np.arange(count)
    if isinstance(problem.tiles, StoredTiles) or (count < 1000 and math.isfinite(problem.C)):
        return problem, rows
    first, disputed = find_copies(problem)
    rival = np.zeros(count, np.intp)  # copies with the other label have a leader of their own
    rival[first[disputed]] = disputed
    first[disputed] = rival[first[disputed]]
    if (first == rows).all():
        return problem, rows
    return problem.with_weights(np.bincount(first, problem.weights, count)), first
