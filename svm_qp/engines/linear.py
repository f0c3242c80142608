"""The linear engine: guess the plane cheaply, merge the rows far from its margin, and finish on the rest."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import is_sparse
from svm_qp.base.rows import Block, Rows, is_free, upper_bounds
from svm_qp.base.watch import Watch
from svm_qp.engines.coordinate import CONVERGED, LOST, descend
from svm_qp.engines.smoothing import smooth_guess
from svm_qp.exact.box import Overlap
from svm_qp.exact.finish import finish_by_products, finish_features
from svm_qp.exact.reduction import Reduced, reduce_rows, thinned
from svm_qp.exact.spaces import NARROW, WIDEST_NORMAL

FEW = 1500  # rows that are finished as they are
SAMPLE = 3000  # rows from which a sample is fitted first
MANY = 100_000  # rows from which they are read only in passes
STRIDE = 8  # between the rows of a sample
ROUGH = 0.02  # a sample's margins are off by more than this anyway


def fit_rows(rows: Rows, C: float, start: Claim | None, watch: Watch, rough: bool = False) -> Claim:
    """The optimum on all rows, or a `rough` plane without its α. The rows are read only in passes, if many."""
    # A plane fitted to m rows errs by about √(d/m), and that share of the rows lies so near its margin.
    keep = int(min(2.5 * math.sqrt(_stride(rows) * (rows.width + 1) * rows.count), rows.room))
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
    guess, keep = _guess(block, C, start, watch, rough, whole)
    if guess is not None and (rough or not keep):
        return guess
    # Newton steps beat an interior point where its steps are dear, or where many free rows keep them long.
    favoured = width > NARROW or _is_crowded(block, C, guess)
    patience = 80 if width > NARROW else 25 if favoured else 8
    if guess is None or count < 1.5 * keep:
        return finish_features(block, C, guess, watch, patience=patience, report=whole)
    rounds: list[Reduced] = []

    def solve(small: Reduced) -> Claim:
        rounds.append(small)  # after the first round the guess is all but right, and worth starting from
        start = small.guess if len(rounds) > 1 or favoured else None
        return finish_features(_compact(small.block), C, start, watch, patience=patience)

    return _by_reduction(Rows([block], [count], width), C, guess, keep, solve, watch, False, whole)


def _guess(
    block: Block, C: float, start: Claim | None, watch: Watch, rough: bool, whole: bool
) -> tuple[Claim | None, int]:
    """A plane, and how many rows near its margin are in doubt: none if it is exact, and all if they are few."""
    count, width = block.X.shape
    if width > NARROW and count < min(width, 600) and not is_sparse(block.X) and math.isfinite(C):
        return finish_by_products(block, C, watch), 0
    if width > NARROW:
        guess, violation = descend(block, C, start, watch)
        if violation < LOST or width > WIDEST_NORMAL:
            return guess, 0 if violation <= CONVERGED else _around_free(block, C, guess)
    if count <= FEW + 2 * width and not rough:
        return start, count
    if start is None and count > SAMPLE + 100 * width:
        start = _sample_plane(Rows.of(block), C, watch)
    keep = count // 8 if rough else 12 * min(width, 100) + width + 100
    guess, exact = smooth_guess(block, C, start, keep, watch, whole)
    return guess, 0 if exact else max(keep * (width <= NARROW), _around_free(block, C, guess))


def _is_crowded(block: Block, C: float, guess: Claim | None) -> bool:
    return guess is not None and guess.alpha is not None and _around_free(block, C, guess) > 10 * block.X.shape[1] + 100


def _around_free(block: Block, C: float, claim: Claim) -> int:
    return int(1.5 * np.count_nonzero(is_free(claim.alpha, upper_bounds(C, block.weights)))) + 100
