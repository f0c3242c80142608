"""Published results, and `verify` on unscaled real data. All but breast cancer need --data."""

import math

import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import svm_qp
from svm_qp import kernels


def test_libsvms_result_on_heart_scale(real_data):
    X, y = real_data("heart_scale")
    kernel = kernels.RBF(1 / 13)
    for solution in (svm_qp.solve("dual", X, y, kernel=kernel), svm_qp.fit(X, y, kernel=kernel)):
        assert solution.objective == pytest.approx(100.877286, abs=1e-5)  # LIBSVM stops at a tolerance of 1e-3
        assert (solution.objective, solution.b) == pytest.approx((100.8772916, -0.4245077), abs=1e-7)
        assert (len(solution.support), (solution.alpha == 1).sum(), (solution.predict(X) == y).sum()) == (132, 107, 234)


@pytest.mark.parametrize(
    ("name", "C"),
    [
        *((name, 1.0) for name in ("heart_scale", "german_numer", "spambase", "colon", "magic", "ijcnn1", "a9a")),
        ("mushrooms", math.inf),
    ],
)
def test_verify(real_data, name, C):
    report = svm_qp.verify(*real_data(name), C=C)
    assert report.ok and not report.skipped, report


def test_standardised_breast_cancer_has_a_hard_margin():
    X, y = load_breast_cancer(return_X_y=True)
    report = svm_qp.verify(scale(X), y, C=math.inf)
    assert report.ok and not report.skipped, report


def test_unscaled_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    assert svm_qp.fit(X, y).objective == pytest.approx(48.8757, abs=1e-4)
    for solution in (svm_qp.fit(X, y, C=math.inf), svm_qp.solve("max_margin", X, y)):
        assert solution.margin == pytest.approx(4e-5, rel=0.1)
        assert (solution.predict(X) == y).all()
    assert solution.solver in ("ecos", "clarabel")
