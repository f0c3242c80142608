"""What must not change the answer, and `fit` against `solve` on degenerate problems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

import svm_qp
from svm_qp import kernels

seeds = st.integers(0, 2**32 - 1)
penalties = st.sampled_from([0.01, 0.5, 1.0, 30.0])
any_kernel = st.sampled_from([None, kernels.RBF(0.3), kernels.RationalQuadratic(), kernels.Polynomial(2, 0.5)])


def degenerate(seed):
    """Rows on a small grid, with random labels: ties, duplicates and conflicts are the rule."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (rng.integers(3, 25), rng.integers(2, 5))).astype(float)
    return X, np.append([-1, 1], rng.choice([-1, 1], len(X) - 2)), rng


def assert_same(one, X, other, moved, sign=1):
    """Only what is unique: the objective, and f with b in the middle of its interval."""
    assert other.objective == pytest.approx(one.objective, rel=1e-8)
    assert sign * other.decision_function(moved) == pytest.approx(one.decision_function(X), abs=1e-6)
    assert np.ptp(other.b_interval) == pytest.approx(np.ptp(one.b_interval), abs=1e-6)


@given(seeds, penalties, any_kernel)
def test_row_order(seed, C, kernel):
    X, y, rng = degenerate(seed)
    order = rng.permutation(len(y))
    assert_same(svm_qp.fit(X, y, C=C, kernel=kernel), X, svm_qp.fit(X[order], y[order], C=C, kernel=kernel), X)


@given(seeds, penalties, st.sampled_from([None, kernels.RBF(0.3)]), st.sampled_from([1, 1e3, 1e8]))
def test_translation(seed, C, kernel, distance):
    X, y, rng = degenerate(seed)
    moved = X + distance * rng.integers(-3, 4, X.shape[1])
    assert_same(svm_qp.fit(X, y, C=C, kernel=kernel), X, svm_qp.fit(moved, y, C=C, kernel=kernel), moved)


@given(seeds, penalties, any_kernel)
def test_rotation(seed, C, kernel):
    X, y, rng = degenerate(seed)
    moved = X @ ortho_group.rvs(X.shape[1], random_state=rng)
    assert_same(svm_qp.fit(X, y, C=C, kernel=kernel), X, svm_qp.fit(moved, y, C=C, kernel=kernel), moved)


@given(seeds, penalties, st.sampled_from([1e-8, 1e-3, 1e3, 1e8]))
def test_units_trade_against_C(seed, C, scale):
    X, y, _ = degenerate(seed)
    scores = svm_qp.fit(scale * X, y, C=C / scale**2).decision_function(scale * X)
    assert scores == pytest.approx(svm_qp.fit(X, y, C=C).decision_function(X), abs=1e-6)


@given(seeds, penalties, any_kernel)
def test_swapped_labels(seed, C, kernel):
    X, y, _ = degenerate(seed)
    assert_same(svm_qp.fit(X, y, C=C, kernel=kernel), X, svm_qp.fit(X, -y, C=C, kernel=kernel), X, sign=-1)


@given(seeds, penalties, any_kernel)
def test_a_weight_is_a_repeated_row(seed, C, kernel):
    X, y, rng = degenerate(seed)
    counts = np.append([1, 2], rng.integers(0, 4, len(y) - 2))
    repeated = svm_qp.fit(X.repeat(counts, axis=0), y.repeat(counts), C=C, kernel=kernel)
    assert_same(repeated, X, svm_qp.fit(X, y, C=C, kernel=kernel, sample_weight=counts), X)


@settings(max_examples=60)
@given(seeds, penalties, any_kernel, st.sampled_from(["soft_margin", "hinge", "dual", "primal_qp", "dual_qp"]))
def test_fit_agrees_with_solve(seed, C, kernel, name):
    X, y, _ = degenerate(seed)
    solved = svm_qp.solve(name, X, y, C=C, kernel=kernel, solver="clarabel")
    for method in ("auto", "smo"):
        fitted = svm_qp.fit(X, y, C=C, kernel=kernel, method=method)
        assert_same(solved, X, fitted, X)
        assert (fitted.alpha[fitted.functional_margin > 1 + 1e-6] == 0).all()
        assert (fitted.alpha[fitted.functional_margin < 1 - 1e-6] == C).all()


@pytest.mark.parametrize("count", [58, 250, 994, 1560])
@pytest.mark.parametrize("C", [1e-4, 1e-3])
def test_rounding_in_the_sum_of_alpha_does_not_pin_b(count, C):
    """Under so small a C with balanced classes, every α is C."""
    X = np.random.default_rng(count).normal(size=(count, 3)) / 3
    y = np.arange(count) % 2 * 2 - 1
    scores = X @ (C * y @ X)
    interval = (-1 - scores[y < 0].min(), 1 - scores[y > 0].max())
    for solution in (svm_qp.fit(X, y, C=C), svm_qp.fit(X, y, C=C, method="smo"), svm_qp.solve("hinge", X, y, C=C)):
        assert (solution.alpha == C).all()
        assert solution.b_interval == pytest.approx(interval, abs=1e-9)
