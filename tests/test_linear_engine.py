"""Each search of the linear engine, on rows that reach it. The gap is recomputed here."""

import numpy as np
import pytest
from scipy import sparse

import svm_qp
from svm_qp.engines import awake, linear, wide


def rows(count, width, per_row=None, noise=0.3):
    """Dense rows, or sparse ones whose features are as unevenly used as words."""
    rng = np.random.default_rng(count + width)
    X = rng.normal(size=(count, width)) / width**0.5
    if per_row:
        chances = 1 / np.arange(1, width + 1) ** 1.5 if width < 100 else 1 / np.arange(5, width + 5)
        places = np.arange(count).repeat(per_row), rng.choice(width, count * per_row, p=chances / chances.sum())
        X = sparse.csr_array((np.full(count * per_row, per_row**-0.5), places), shape=(count, width))
    scores = X @ rng.normal(size=width)
    return X, np.sign(scores - np.median(scores) + noise * scores.std() * rng.normal(size=count) + 1e-12)


def gap(solution, X, y, C):
    w, alpha = solution.w, solution.alpha
    assert alpha.min() >= 0 and alpha.max() <= C and abs(alpha @ y) <= 1e-10 * alpha.sum()
    primal = w @ w / 2 + C * np.maximum(1 - y * (X @ w + solution.b), 0).sum()
    return 1 - (alpha.sum() - np.sum(((alpha * y) @ X) ** 2) / 2) / primal


def calls(monkeypatch, owner, name):
    made, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(1) or function(*arguments))
    return made


@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize(
    "shape",
    [(300, 5), (9000, 8), (5000, 60, 6), (50, 400), (200, 3000, 20), (1500, 400, 12), (900, 350), (3000, 8000, 20)],
)
def test_the_search_alone_ends_on_the_optimum(shape, C, monkeypatch):
    finishes = calls(monkeypatch, linear, "_finish")
    X, y = rows(*shape)
    assert abs(gap(svm_qp.fit(X, y, C=C), X, y, C)) < 5e-9
    assert not finishes or shape[1] > 300


def test_a_plane_that_runs_over_sleeping_rows_is_taken_back(monkeypatch):
    returns = calls(monkeypatch, awake.Awake, "go_back")
    for count in (6000, 8000, 12_000):
        X, y = rows(count, 90, 4)
        assert abs(gap(svm_qp.fit(X, y, C=1e4), X, y, 1e4)) < 1e-9
    assert returns


def test_pivots_end_a_wide_hard_margin(monkeypatch):
    pivots = calls(monkeypatch, wide, "settle")
    X, y = rows(1200, 1000, 20, noise=0)
    hard = svm_qp.fit(X, y, C=np.inf)
    assert pivots and (y * (X @ hard.w + hard.b)).min() > 1 - 1e-9
    assert hard.objective == pytest.approx(hard.alpha.sum() / 2, rel=1e-9)
