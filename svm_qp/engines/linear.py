"""The linear engine: guess the plane cheaply, merge the rows far from its margin, and finish on the rest."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import Array, is_sparse
from svm_qp.base.rows import Block, Rows, upper_bounds
from svm_qp.base.watch import Watch
from svm_qp.engines.coordinate import CONVERGED, descend
from svm_qp.exact.box import Overlap, Point
from svm_qp.exact.finish import box_of, finish_features, overlap_finder
from svm_qp.exact.newton import Aim, newton
from svm_qp.exact.reduction import Reduced, reduce_rows, thinned
from svm_qp.exact.spaces import NARROW, FeatureSpace

STRIDE = 8
ROUGH = 0.02  # a sample's plane is off by more than this anyway
KEEP = 2.5
MANY = 100_000
FEW = 1500
NEAREST = 12
SPARE = 1.5
SAMPLE = 3000


def fit_rows(rows: Rows, C: float, start: Claim | None, watch: Watch, rough: bool = False) -> Claim:
    """The optimum on all rows, or a `rough` plane without its α. The rows are read only in passes, if many."""
    # A plane fitted to m rows errs by about √(d/m), and that share of the rows lies so near its margin.
    keep = int(min(KEEP * math.sqrt(_stride(rows) * (rows.width + 1) * rows.count), rows.room))
    if rows.count < max(MANY if math.isinf(rows.room) else SAMPLE, 3 * keep):  # rows on a cluster stay there
        return fit_block(rows.gather(), C, start, watch, rough, whole=not rough)
    start = start or _sample_plane(rows, C, watch)

    def solve(small: Reduced) -> Claim:
        return fit_block(small.block, C, small.guess, watch, rough)

    return _by_reduction(rows, C, start, keep, solve, watch, rough, whole=not rough)


def _stride(rows: Rows) -> int:
    return max(STRIDE, rows.least_stride)


def _sample_plane(rows: Rows, C: float, watch: Watch) -> Claim:
    try:
        return replace(fit_rows(thinned(rows, _stride(rows)), C, None, watch, rough=True), alpha=None)
    except Overlap:
        return Claim(None, 0.0, np.zeros(rows.width))  # all the rows will overlap too, with a proof that is theirs


def _by_reduction(
    rows: Rows,
    C: float,
    guess: Claim,
    keep: int,
    solve: Callable[[Reduced], Claim],
    watch: Watch,
    rough: bool,
    whole: bool,
) -> Claim:
    proofs: list[Overlap] = []

    def solve_or_prove(small: Reduced) -> Claim:
        try:
            return solve(small)
        except Overlap as proof:
            proofs.append(proof)
            return replace(small.guess, alpha=proof.weights)

    for claim, misplaced, loss, spread in reduce_rows(rows, C, guess, keep, solve_or_prove, ROUGH * rough):
        if proofs:
            raise Overlap(spread(claim.alpha))
        if watch.expired() or (rough and misplaced < keep / 4):
            break
        if whole and misplaced and math.isfinite(C):
            half_length = float(claim.w @ claim.w) / 2
            watch.record(half_length + C * loss, float(claim.alpha.sum()) - half_length)
    return replace(claim, alpha=None if rough else spread(claim.alpha))


def _compact(block: Block) -> Block:
    """Sparse rows as dense ones, where that is faster and costs little memory."""
    count, width = block.X.shape
    if is_sparse(block.X) and count * width <= max(2**15, 3 * block.X.nnz):
        return block._replace(X=block.X.toarray())
    return block


def fit_block(
    block: Block, C: float, start: Claim | None, watch: Watch, rough: bool = False, whole: bool = False
) -> Claim:
    """`fit_rows` for rows in memory. `whole` says that they are the user's problem, and not a stand-in."""
    block = _compact(block)
    count, width = block.X.shape
    if width > NARROW:
        guess, violation = descend(block, C, start, watch)
        if violation <= CONVERGED:
            return guess
        keep = int(SPARE * _free_count(block, C, guess)) + 100
    elif count > FEW + 2 * width or rough:
        if start is None and count > SAMPLE + 100 * width:
            start = _sample_plane(Rows.of(block), C, watch)
        keep = count // 8 if rough else NEAREST * width + 100
        guess, exact = _smooth_guess(block, C, start, keep, watch, whole)
        if exact:
            return guess
        keep = max(keep, int(SPARE * _free_count(block, C, guess)))
    else:
        return finish_features(block, C, start, watch, patience=6, report=whole)
    if rough:
        return guess
    if count < 1.5 * keep:
        return finish_features(block, C, guess, watch, report=whole)

    rounds: list[Reduced] = []

    def solve(small: Reduced) -> Claim:
        rounds.append(small)  # after the first round the guess is all but right, and worth starting from
        return finish_features(_compact(small.block), C, small.guess if len(rounds) > 1 else None, watch, patience=8)

    return _by_reduction(Rows([block], [count], width), C, guess, keep, solve, watch, False, whole)


def _free_count(block: Block, C: float, claim: Claim) -> int:
    return int(np.count_nonzero((claim.alpha > 0) & (claim.alpha < upper_bounds(C, block.weights))))


def _smooth_guess(
    block: Block, C: float, start: Claim | None, keep: int, watch: Watch, whole: bool
) -> tuple[Claim, bool]:
    """Newton rounds on an ever less smoothed hinge, until at most `keep` rows are in doubt. True if it is exact."""
    point = Point(np.zeros(len(block.y)), np.zeros(block.X.shape[1]), 0.0)
    if start is not None and start.alpha is not None:
        point = Point(start.alpha * block.y, start.w, start.b)
    elif start is not None:
        point = Point(point.beta, start.w, start.b, _stiffness(block, C, start))

    def enough(error: Array, violation: float) -> bool:
        return violation < FINE or np.count_nonzero(np.abs(error) < DOUBT * violation) <= keep

    aim = Aim(STEPS, enough, overlap_finder(block, C), watch.record if whole else None)
    with np.errstate(all="ignore"):
        point = newton(FeatureSpace(block.X, watch), box_of(block, C), point, aim)
    return Claim(np.abs(point.beta), point.b, point.w), not point.error


FINE = 0.01
DOUBT = 0.6
STEPS = 50
CORNER = 6


def _stiffness(block: Block, C: float, guess: Claim) -> float:
    """For a plane without its α: a corner as wide as the rows nearest its margin lie."""
    X, y, weights = block
    distance = np.abs(1 - y * (X @ guess.w + guess.b))
    rank = len(y) // CORNER
    width = min(max(float(np.partition(distance, rank)[rank]), ROUGH), 1.0)
    return min(C * float(weights[weights > 0][::8].min()), 10 * float(guess.w @ guess.w) or 1.0) / width
