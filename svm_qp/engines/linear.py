"""The linear engine. Very many rows are first merged into a few; then their shape chooses the search."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import is_sparse
from svm_qp.base.problem import MAPPED_FEATURES
from svm_qp.base.rows import Block, Rows, compact, is_free, upper_bounds
from svm_qp.base.watch import Watch
from svm_qp.engines import narrow, squared, wide
from svm_qp.exact.box import Overlap
from svm_qp.exact.finish import finish_features
from svm_qp.exact.reduction import Reduced, reduce_rows, thinned
from svm_qp.exact.spaces import NARROW

FEW = 1500  # rows that are finished as they are
SAMPLE = 3000  # rows from which a sample is fitted first
MANY = 100_000  # rows from which they are read only in passes
STRIDE = 8  # between the rows of a sample
CLOSE = 0.02  # how well a sample's plane is worth fitting, where it chooses the rows to merge
ROUGH = 0.15  # and where it only starts a search


def fit_rows(rows: Rows, C: float, start: Claim | None, watch: Watch, slack: float = 0.0) -> Claim:
    """The optimum on all rows. With a `slack`, only a plane whose margins are off by about that much."""
    keep = rows_in_doubt(rows)
    if rows.count < max(MANY if math.isinf(rows.room) else SAMPLE, 3 * keep):  # rows on a cluster stay there
        return _fit_block(rows.gather(), C, start, watch, slack)

    def solve(small: Reduced) -> Claim:
        return _fit_block(small.block, C, small.guess, watch, slack)

    return _by_reduction(rows, C, start or _sample_plane(rows, C, watch, CLOSE), keep, solve, watch, slack)


def rows_in_doubt(rows: Rows) -> int:
    """A plane fitted to a sample of m rows errs by about √(d/m), and that share of the rows lies so near its margin."""
    return int(min(2.5 * math.sqrt(_stride(rows) * (rows.width + 1) * rows.count), rows.room))


def _stride(rows: Rows) -> int:
    return max(STRIDE, rows.least_stride)


def _sample_plane(rows: Rows, C: float, watch: Watch, slack: float) -> Claim:
    try:
        with watch.aside():
            return replace(fit_rows(thinned(rows, _stride(rows)), C, None, watch, slack), alpha=None)
    except Overlap:
        return Claim(None, 0.0, np.zeros(rows.width))  # all the rows will overlap too, with a proof that is theirs


def _by_reduction(
    rows: Rows, C: float, guess: Claim, keep: int, solve: Callable[[Reduced], Claim], watch: Watch, slack: float = 0.0
) -> Claim:
    proofs: list[Overlap] = []

    def solve_or_prove(small: Reduced) -> Claim:
        try:
            with watch.aside():
                return solve(small)
        except Overlap as proof:
            proofs.append(proof)
            return replace(small.guess, alpha=proof.weights)

    for claim, misplaced, loss, spread in reduce_rows(rows, C, guess, keep, solve_or_prove, slack):
        if proofs:
            raise Overlap(spread(claim.alpha))
        if watch.expired() or (slack and misplaced < keep / 4):
            break
        if misplaced and math.isfinite(C):
            half_length = float(claim.w @ claim.w) / 2
            watch.record(half_length + C * loss, float(claim.alpha.sum()) - half_length)
    return replace(claim, alpha=None if slack else spread(claim.alpha))


def _fit_block(block: Block, C: float, start: Claim | None, watch: Watch, slack: float) -> Claim:
    """`fit_rows`, for rows in memory."""
    block = compact(block)
    count, width = block.X.shape
    slack *= math.isfinite(C)  # only the finish proves that classes overlap
    found = wide.search(block, C, start, watch, slack) if wide.suits(block) else None
    if found is None:
        # A sample of sparse rows misses the rare features, and is a worse start than none.
        if start is None and count > SAMPLE + 100 * width and not is_sparse(block.X):
            start = _sample_plane(Rows.of(block), C, watch, ROUGH)
        found = narrow.search(block, C, start, watch, slack)
        # A polynomial's features are never this many, and its proof must have few rows to be checked.
        suspect = math.isinf(C) and not found.exact and width > MAPPED_FEATURES
        if suspect and (proof := squared.find_overlap(block, watch)) is not None:
            raise Overlap(proof)
    return found.claim if found.exact or slack else _finish(block, C, found.claim, watch)


def _finish(block: Block, C: float, guess: Claim, watch: Watch) -> Claim:
    """The exact finish, on the rows near the guess's margin."""
    count, width = block.X.shape
    free = np.count_nonzero(is_free(guess.alpha, upper_bounds(C, block.weights)))
    # On wide rows an interior point's steps are dear, so Newton steps get more time.
    keep, patience = int(1.5 * free) + 100 + 12 * width * (width <= NARROW), 12 if width <= NARROW else 80
    if count < max(FEW, 1.5 * keep):
        return finish_features(block, C, guess, watch, patience)

    def solve(small: Reduced) -> Claim:
        return finish_features(compact(small.block), C, small.guess, watch, patience)

    return _by_reduction(Rows([block], [count], width), C, guess, keep, solve, watch)
