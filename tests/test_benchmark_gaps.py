"""The gaps printed beside the benchmarks' times, against values worked out by hand."""

import numpy as np
import pytest

from benchmarks.gaps import Expansion, kernel_gaps, linear_gap

X, Y = np.array([[0.0], [2.0]]), np.array([-1.0, 1.0])  # the optimum is ½, at w = 1, b = −1 and α = (½, ½)


@pytest.mark.parametrize(
    ("w", "b", "alpha", "gap"),
    [
        (1, -1, [0.5, 0.5], 0),
        (2, -2, [0.5, 0.5], 3 / 4),
        (1, 0, [0.5, 0.5], 2 / 3),
        (1, -1, [7, 0.5], 0),  # an infeasible α is made feasible, and cannot push the bound above the optimum
    ],
)
def test_the_gap_of_a_plane(w, b, alpha, gap):
    assert linear_gap(X, Y, 1.0, np.array([w]), b, np.array(alpha)) == pytest.approx(gap)


def test_each_kernel_answer_gets_its_own_gap():
    answers = {"optimal": Expansion(0.5 * Y, -1.0), "halved": Expansion(0.25 * Y, -0.5)}
    gaps = kernel_gaps(X, Y, 1.0, {"kernel": "linear"}, answers)
    assert gaps == pytest.approx({"optimal": 0, "halved": 2 / 3})
