"""The linear engine: guess the plane from a sample, merge the rows far from its margin, finish on the rest."""

import math
from dataclasses import replace

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import is_sparse, stored
from svm_qp.base.rows import Block, Rows
from svm_qp.base.watch import Watch
from svm_qp.engines.coordinate import CONVERGED, descend
from svm_qp.exact.finish import Overlap, finish_features
from svm_qp.exact.reduction import Reduced, reduce_rows, thinned
from svm_qp.exact.spaces import NARROW

STRIDE = 8
ROUGH = 0.03  # a sample's plane is off by more than this anyway
KEEP = 1.5
SMALL = 4000


def rows_to_keep(rows: Rows) -> int:
    """A plane fitted to m rows errs by about √(d/m), and that share of the rows lies so near the margin."""
    return int(KEEP * math.sqrt(STRIDE * (rows.width + 1) * rows.count))


def fit_rows(rows: Rows, C: float, start: Claim | None, watch: Watch, goal: float = 0.0) -> Claim:
    """The optimum on all rows, or, with a `goal`, a plane whose margins are about that accurate."""
    keep = rows_to_keep(rows)
    if rows.count < max(SMALL, 2.5 * keep):
        return fit_block(rows.gather(), C, start, watch, goal)
    if start is None:
        try:
            start = replace(fit_rows(thinned(rows, STRIDE), C, None, watch, ROUGH), alpha=None)
        except Overlap:
            start = Claim(None, 0.0, np.zeros(rows.width))  # the merged rows will overlap too, with a proof
    proofs: list[Overlap] = []

    def solve(small: Reduced) -> Claim:
        try:
            return _fit_merged(small, C, watch, goal)
        except Overlap as proof:
            proofs.append(proof)
            return replace(small.guess, alpha=proof.weights)

    for claim, misplaced, loss, spread in reduce_rows(rows, C, start, keep, solve, goal):
        if proofs:
            raise Overlap(spread(claim.alpha))
        assert claim.w is not None
        if watch.expired() or (goal and misplaced < keep / 4):
            break
        if not goal and misplaced and math.isfinite(C):
            half_length = float(claim.w @ claim.w) / 2
            watch.record(half_length + C * loss, float(claim.alpha.sum()) - half_length)
    return replace(claim, alpha=None if goal else spread(claim.alpha))


def _fit_merged(small: Reduced, C: float, watch: Watch, goal: float) -> Claim:
    return finish_features(
        small.block, C, small.guess, watch, goal=goal, stiffness=_stiffness(small.block, C, small.guess)
    )


def _stiffness(block: Block, C: float, guess: Claim) -> float:
    """For a guess that lacks α: a corner as wide as the rows nearest its margin lie."""
    if guess.alpha is not None or guess.w is None:
        return 0.0
    X, y, weights = block
    distance = np.abs(1 - y * (X @ guess.w + guess.b))
    rank = min(len(y) - 1, max(len(y) // 8, 2 * X.shape[1]))
    width = min(max(float(np.partition(distance, rank)[rank]), 0.01), 1.0)
    return min(C * float(np.median(weights)), 10 * float(guess.w @ guess.w) or 1.0) / width


def fit_block(block: Block, C: float, start: Claim | None, watch: Watch, goal: float = 0.0) -> Claim:
    """The optimum on rows that are too few, for their width, to merge."""
    count, width = block.X.shape
    if is_sparse(block.X) and width <= NARROW and count * width <= max(2**16, 3 * block.X.nnz):
        block = block._replace(X=block.X.toarray())
    if width > WIDE:
        size = min(count, width)
        start, violation = descend(block, C, start, BUDGET * stored(block.X) + size**3 / 100, watch)
        if violation <= CONVERGED:
            return start
    stiffness = 0.0 if start is None else _stiffness(block, C, start)
    return finish_features(
        block, C, start, watch, goal=goal, stiffness=stiffness, report=None if goal else watch.record
    )


WIDE = 100
BUDGET = 20
