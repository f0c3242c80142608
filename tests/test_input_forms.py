"""Every accepted form of input gives the same answer, and is left as it was."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svm_qp
from svm_qp import kernels
from tests.samples import blobs

X, y = blobs(30, 3)
X = np.round(3 * X)  # whole numbers, which every type holds exactly
ROUTES = {
    "fit": svm_qp.fit,
    "rbf": partial(svm_qp.fit, kernel=kernels.RBF(0.05)),
    "solve": partial(svm_qp.solve, "soft_margin"),
}


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def untidy(values):
    """CSR with its columns out of order, and each entry stored as two halves."""
    rows, width = values.shape
    halves = np.tile(values[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((halves, np.tile(np.arange(width)[::-1], 2 * rows), np.arange(rows + 1) * 2 * width))


FORMS = {
    "array": np.copy,
    "lists": np.ndarray.tolist,
    "table": pd.DataFrame,
    "nullable table": lambda values: pd.DataFrame(values).astype("Int64"),
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "untidy": untidy,
    "sparse integers": lambda values: sparse.csr_array(values.astype(np.int8)),
    **{dtype: partial(np.array, dtype=dtype) for dtype in ("float32", "float16", "int8", ">f8", "object")},
    **{name: getattr(sparse, name) for name in ("csr_matrix", "csc_array", "coo_matrix", "lil_array", "dok_array")},
}
LABELS = {
    "0 and 1": (y + 1) // 2,
    "unsigned": (y + 2).astype(np.uint8),
    "booleans": y > 0,
    "fractions": y / 4 + 7,
    "words": np.where(y > 0, "yes", "no").tolist(),
    "categories": pd.Series(np.where(y > 0, "yes", "no"), dtype="category"),
    "column": y[:, None],
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", FORMS)
def test_rows(route, form):
    given = FORMS[form](X)
    solution = ROUTES[route](given, y)
    assert solution.decision_function(given) == pytest.approx(ROUTES[route](X, y).decision_function(X), abs=1e-7)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", LABELS)
def test_labels(route, form):
    solution, classes = ROUTES[route](X, LABELS[form]), sorted(set(np.ravel(LABELS[form])))
    assert solution.classes.tolist() == classes
    assert solution.predict(X).tolist() == [classes[int(sign > 0)] for sign in ROUTES[route](X, y).predict(X)]


def contents(rows):
    return pickle.dumps((rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else rows)


@pytest.mark.parametrize("route", [*ROUTES.values(), partial(svm_qp.fit, method="smo"), svm_qp.verify])
@pytest.mark.parametrize("form", [np.copy, untidy, sparse.csr_array, lambda values: values + 1e6])
def test_arguments_are_unchanged_and_still_writeable(route, form):
    rows, labels, weights = form(X), y.astype(float), np.arange(30.0) % 3
    before = [contents(each) for each in (rows, labels, weights)]
    route(rows, labels, sample_weight=weights)
    assert [contents(each) for each in (rows, labels, weights)] == before
    assert all(each.flags.writeable for each in (rows.data if sparse.issparse(rows) else rows, labels, weights))


@pytest.mark.parametrize("route", [svm_qp.fit, partial(svm_qp.solve, "dual")])
def test_a_gram_matrix_is_unchanged(route):
    gram = X @ X.T
    route(gram, y, kernel=kernels.Precomputed())
    assert (gram == X @ X.T).all()
    assert gram.flags.writeable


@pytest.mark.parametrize("route", ROUTES)
def test_a_solution_is_a_frozen_snapshot(route):
    rows, labels, weights = X.copy(), y.astype(float), np.ones(30)
    solution = ROUTES[route](rows, labels, sample_weight=weights)
    before = pickle.dumps(solution)
    rows[:], labels[:], weights[:] = 0, 0, 0
    assert pickle.dumps(solution) == before
    assert b"cvxpy" not in before
    for each in (solution, pickle.loads(before)):
        with pytest.raises(ValueError, match="read-only"):
            each.alpha[0] = 1
        with pytest.raises(AttributeError):
            each.margin = 1
