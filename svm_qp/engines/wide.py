"""The search on wide rows, where a Newton system in (w, b) costs as much as many sweeps over the multipliers."""

import math

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import dense, stored
from svm_qp.base.kept import FeatureTiles, Gram, KeptTiles
from svm_qp.base.rows import Block
from svm_qp.base.tiles import StoredTiles
from svm_qp.base.watch import Watch
from svm_qp.engines.coordinate import CONVERGED, descend
from svm_qp.engines.narrow import Found
from svm_qp.engines.stored import ROOM, approach, settle
from svm_qp.engines.votes import State
from svm_qp.exact.finish import box_of, violations
from svm_qp.exact.newton import snap
from svm_qp.exact.spaces import NARROW, WIDEST_NORMAL

FEW = 600  # rows whose Gram matrix is worth having whole
NEAR = 0.05  # a violation from which pivots are few
SOFT = 128  # C·‖x‖², with which the steps of SMO grow, up to which it beats Newton steps
EXACT = 1e-11


def suits(block: Block) -> bool:
    """Whether the rows are too wide, or too few, for the search on narrow ones."""
    count, width = block.X.shape
    return width > 1000 or (width > NARROW and count < 25 * width) or 40 < width > count


def search(block: Block, C: float, start: Claim | None, watch: Watch, slack: float) -> Found | None:
    """The optimum or a good guess of it; None where the rows are so ill-conditioned that Newton steps do better."""
    X, y, _ = block
    (count, width), box = X.shape, box_of(block, C)
    if count < min(width, FEW) and math.isfinite(C):
        rows = dense(X) if stored(X) > count * width / 50 else X
        products = dense(rows @ rows.T)
        kept = KeptTiles(StoredTiles(products), np.arange(count), products)
        return _by_pivots(block, kept, State(np.arange(count), box, np.zeros(count), y.copy()), math.inf, watch)
    guess, violation = descend(block, C, start, watch)
    state = State(np.arange(count), box, guess.alpha * y, y - X @ guess.w)
    if violation <= max(CONVERGED, slack) or width > WIDEST_NORMAL:
        # A multiplier that is all but at its bound may belong there, and would pin a b that is not unique.
        return Found(guess, violation <= CONVERGED and snap(state.beta, box, state.free().nonzero()[0], 1e-7))
    gram, free = FeatureTiles(X), np.count_nonzero(state.free())
    soft = violation > NEAR and C * float(block.weights @ gram.lengths) < SOFT * count
    if math.isfinite(C) and (soft or free < min(2 * width, ROOM)):
        return _by_pivots(block, gram, state, violation, watch)
    return Found(guess, False) if violation < 10 * NEAR or count < width else None


def _by_pivots(block: Block, gram: Gram, state: State, violation: float, watch: Watch) -> Found | None:
    """SMO if the state is far off, and then the active-set method. A Gram matrix can lose digits, so it is checked."""
    X, y, _ = block
    b = math.nan
    with np.errstate(all="ignore"):
        if gram.fits_single and (violation <= NEAR or approach(gram, state, watch) <= NEAR or len(y) < FEW):
            b = settle(gram, state, watch)
    if not math.isfinite(b):
        return None if X.shape[1] <= WIDEST_NORMAL else Found(Claim(np.zeros(len(y)), 0.0, np.zeros(X.shape[1])), False)
    claim = Claim(np.abs(state.beta), b, state.beta @ X)
    off = violations(claim.alpha, state.box.high - state.box.low, y * (X @ claim.w + b))
    return Found(claim, bool(off.max() <= EXACT and abs(state.beta.sum()) <= EXACT * claim.alpha.sum()))
