"""A guess of the plane from the soft rounds of the Newton method, in which the hinge is smoothed."""

import numpy as np

from svm_qp.answer.judge import Claim
from svm_qp.base.arrays import Array
from svm_qp.base.rows import Block
from svm_qp.base.watch import Watch
from svm_qp.exact.box import Point
from svm_qp.exact.finish import box_of, overlap_finder
from svm_qp.exact.newton import Aim, newton
from svm_qp.exact.spaces import FeatureSpace

FINE = 0.025  # margins this accurate are enough, however many rows tie on them
STEPS = 50


def smooth_guess(
    block: Block, C: float, start: Claim | None, keep: int, watch: Watch, report: bool
) -> tuple[Claim, bool]:
    """Smooth ever less, until at most `keep` rows are in doubt. True if the guess has turned out exact."""
    point = Point(np.zeros(len(block.y)), np.zeros(block.X.shape[1]), 0.0)
    if start is not None and start.alpha is not None:
        point = Point(start.alpha * block.y, start.w, start.b)
    elif start is not None:
        point = Point(point.beta, start.w, start.b, _stiffness(block, C, start))

    def enough(error: Array, violation: float) -> bool:
        return violation < FINE or int(np.count_nonzero(np.abs(error) < 0.6 * violation)) <= keep

    aim = Aim(STEPS, enough, overlap_finder(block, C), watch.record if report else None)
    with np.errstate(all="ignore"):
        point = newton(FeatureSpace(block.X, watch), box_of(block, C), point, aim)
    return Claim(np.abs(point.beta), point.b, point.w), not point.error


def _stiffness(block: Block, C: float, guess: Claim) -> float:
    """For a plane without its α: a corner wide enough for the sixth of the rows nearest its margin."""
    X, y, weights = block
    distance = np.abs(1 - y * (X @ guess.w + guess.b))
    width = min(max(float(np.partition(distance, len(y) // 6)[len(y) // 6]), FINE), 1.0)
    # No α exceeds C, and where the classes are far apart none exceeds ‖w‖².
    return min(C * float(np.median(weights[weights > 0][::16])), 10 * float(guess.w @ guess.w) or 1.0) / width
