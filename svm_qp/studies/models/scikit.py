"""Fitted estimators: scikit-learn's SVC, NuSVC and LinearSVC, this package's SVC, and what wraps them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import Array, dense
from svm_qp.base.problem import Problem
from svm_qp.kernels import RBF, Function, Kernel, Linear, Polynomial, Precomputed, check_objects
from svm_qp.studies.models.own import read_solution
from svm_qp.studies.models.stated import (
    Given,
    Stated,
    differing_rows,
    finite_vector,
    other_data,
    require_classes,
    require_count,
    require_two_classes,
)

SAME = 1e-5  # a transformer's `transform` may round otherwise than its `fit_transform`, and in float32


def read_estimator(model: Any, given: Given) -> Stated:
    from sklearn.pipeline import Pipeline
    from sklearn.svm import SVC, LinearSVC, NuSVC

    if hasattr(model, "best_estimator_") and not hasattr(model, "solutions_"):
        return read_estimator(model.best_estimator_, given)
    if isinstance(model, Pipeline):
        return _read_pipeline(model, given)
    name = type(model).__name__
    if isinstance(model, type) or not hasattr(model, "classes_") and isinstance(model, SVC | NuSVC | LinearSVC):
        raise ValueError("The model is not fitted. Call its fit(X, y) first.")
    if not (isinstance(model, SVC | NuSVC | LinearSVC) or hasattr(model, "solutions_")):
        raise ValueError(f"audit cannot read this {name}. Pass a fitted SVC, NuSVC or LinearSVC, or a pair (w, b).")
    require_two_classes(len(model.classes_))
    given = given._replace(X=_in_fitted_order(model, given.X))
    if hasattr(model, "solutions_"):
        return _read_ours(model, given)
    return _read_liblinear(model, given) if isinstance(model, LinearSVC) else _read_libsvm(model, given)


def _read_pipeline(pipeline: Any, given: Given) -> Stated:
    X = _in_fitted_order(pipeline, given.X)
    steps = [step for _, step in pipeline.steps[:-1] if step is not None and step != "passthrough"]
    for step in steps:
        X = step.transform(X)
    stated = read_estimator(pipeline.steps[-1][1], given._replace(X=X))
    problem = replace(stated.problem, index=given.X.index) if hasattr(given.X, "iloc") else stated.problem
    note = "The SVM is judged on the Pipeline's transformed rows, and w and predict are in those features."
    return replace(stated, problem=problem, notes=tuple(dict.fromkeys((*[note] * bool(steps), *stated.notes))))


def _in_fitted_order(model: Any, X: Any) -> Any:
    names = list(getattr(model, "feature_names_in_", ()))
    if not names or not hasattr(X, "columns"):
        return X
    for name in names:
        if name not in X.columns:
            raise other_data(f"X has no column {name!r}")
    return X[names]


def _read_ours(model: Any, given: Given) -> Stated:
    stated = read_solution(replace(model.solutions_[0], classes=np.asarray(model.classes_)), given)
    if given.sample_weight is None:  # the solution's own weights have the class weights in them
        return stated
    return replace(stated, problem=_class_weighted(stated.problem, model.class_weight_))


def _class_weighted(problem: Problem, factors: Any) -> Problem:
    if (np.asarray(factors) == 1).all():
        return problem
    return problem.with_weights(problem.weights * np.take(factors, problem.y > 0))


def _read_liblinear(model: Any, given: Given) -> Stated:
    from sklearn.utils.class_weight import compute_class_weight

    problem = given.problem(model.C, Linear())
    require_classes(model.classes_, problem)
    w = finite_vector(model.coef_, "coef_")
    require_count("features", len(w), problem.X.shape[1])
    labels = problem.classes[(problem.y > 0).astype(np.intp)]
    factors = compute_class_weight(model.class_weight, classes=problem.classes, y=labels, sample_weight=problem.weights)
    crammer = model.multi_class == "crammer_singer"
    differences = {
        "the Crammer-Singer loss": crammer,
        "the squared hinge": model.loss == "squared_hinge" and not crammer,
        "an L1 penalty": model.penalty == "l1" and not crammer,
        "a penalised intercept" if model.fit_intercept else "no intercept": True,
    }
    notes = (
        f"LinearSVC solved a different problem, with {' and '.join(name for name, has in differences.items() if has)}. "
        "It is judged here as an answer to the plain SVM.",
        "LinearSVC keeps no rows, so only the features and classes could be checked to be its own.",
    )
    b = float(finite_vector(model.intercept_, "intercept_")[0])
    return Stated(_class_weighted(problem, factors), "LinearSVC", w=w, b=b, notes=notes)


def _read_libsvm(model: Any, given: Given) -> Stated:
    from sklearn.svm import NuSVC

    is_nu, kernel = isinstance(model, NuSVC), _kernel(model)
    problem = given.problem(1.0 if is_nu else model.C, kernel)
    require_count("rows", model.shape_fit_[0], len(problem.y))
    require_classes(model.classes_, problem)
    signed = finite_vector(model.dual_coef_, "dual_coef_") if len(model.support_) else np.zeros(0)
    support = _support_rows(model, problem)
    alpha = np.zeros(len(problem.y))
    alpha[support] = signed * problem.y[support]
    notes = ["The model's own fit stopped at max_iter."] * bool(model.fit_status_)
    if not is_nu:
        problem = _class_weighted(problem, model.class_weight_)
    elif given.C is None:
        problem = problem.with_C(_matching_C(np.abs(alpha), problem.weights, model.nu))
        notes.append(f"NuSVC(nu={model.nu:g}) is judged as the SVM with the matching C = Σα/(ν·rows).")
    if is_nu and model.class_weight is not None:
        notes.append("NuSVC ignores its class_weight, and so does this audit.")
    w = signed @ problem.X[support] if isinstance(kernel, Linear) else None
    b = float(finite_vector(model.intercept_, "intercept_")[0])
    stated = Stated(problem, type(model).__name__, alpha, w, b, notes=tuple(notes))
    if model.fit_status_:
        return stated
    # A ν-SVM's stopping rule applies before its answer is scaled by C.
    tol = model.tol * (max(1, problem.C) if is_nu else 1)
    # A Gram matrix has no other witness, so there the margins decide, allowing all that float32 could explain.
    blur = 1e-6 * np.abs(alpha).sum() * problem.X.diagonal().max() if isinstance(kernel, Precomputed) else np.inf
    return replace(stated, confirm=partial(_confirm_converged, tol, blur))


def _matching_C(alpha: Array, weights: Array, nu: float) -> float:
    """Σα = C·ν·Σweights. Where some α is at that bound, its own value has no rounding from the sum."""
    C, largest = float(alpha.sum() / (nu * weights.sum())), float((alpha[weights > 0] / weights[weights > 0]).max())
    return largest if abs(largest - C) <= 1e-9 * C else C


def _kernel(model: Any) -> Kernel:
    if callable(model.kernel):
        return Function(model.kernel)
    return named_kernel(model.kernel, model.degree, model._gamma, model.coef0)


def named_kernel(name: str, degree: Any, gamma: Any, coef0: Any) -> Kernel:
    """The kernel that scikit-learn or LIBSVM means."""
    if name in ("poly", "polynomial"):
        return Polynomial(degree, gamma, coef0)
    if name == "rbf":
        return RBF(gamma)
    if name in ("linear", "precomputed"):
        return Linear() if name == "linear" else Precomputed()
    raise ValueError(
        f"The {name} kernel is not positive semidefinite, so the problem is not convex and nothing bounds its "
        "optimum. Audit a model with a linear, polynomial, RBF or precomputed kernel."
    )


def _support_rows(model: Any, problem: Problem) -> Array:
    """scikit-learn drops the rows of weight 0 before it numbers `support_`. Its own rows settle if it has."""
    live, numbers = np.flatnonzero(problem.weights), model.support_
    signs = np.repeat([-1.0, 1.0], model.n_support_)
    if model.shape_fit_[1:]:
        require_count("features", model.shape_fit_[1], problem.X.shape[-1])
    if callable(model.kernel):
        _require_same_rows(check_objects(model._BaseLibSVM__Xfit), problem.X)
    evidence = []
    for rows in (live[numbers], numbers) if numbers.max(initial=0) < len(live) else (numbers,):
        relabelled = problem.y[rows] != signs
        moved = np.zeros(len(rows), dtype=bool)
        if not isinstance(problem.kernel, Function | Precomputed):
            moved = differing_rows(model.support_vectors_, problem.X[rows], SAME)
        if not (moved | relabelled).any():
            return rows
        fault = "is not its support vector" if moved.any() else "had the other label"
        evidence.append(f"row {rows[(moved if moved.any() else relabelled).argmax()]} {fault}")
    raise other_data(evidence[0])


def _require_same_rows(kept: Any, X: Any) -> None:
    if kept.ndim == X.ndim == 2:
        differs = differing_rows(kept, X, SAME)
    else:
        differs = np.array([not np.array_equal(dense(old), dense(new)) for old, new in zip(kept, X, strict=True)])
    if differs.any():
        raise other_data(f"row {differs.argmax()} is not the row that it kept")


def _confirm_converged(tol: float, blur: float, solution: Solution) -> None:
    """LIBSVM stops only when every row is within tol of its KKT condition, on its float32 kernel values.

    So if the support vectors show that arithmetic to be sound, a row far inside the margin with α = 0 is one that
    the model never saw.
    """
    excess, support = solution.functional_margin - 1, solution.support
    slip = float(excess[support].max(initial=-np.inf))
    unseen = np.where((solution.alpha == 0) & (solution.upper > 0), -excess, 0)
    if max(slip, unseen.max()) > 0.1 + 10 * tol + blur:
        raise other_data("it converged, yet on this kernel matrix its margins are far from their conditions")
    if abs(slip) <= 2 * tol and unseen.max() > 0.1 + 10 * tol:
        raise other_data(f"it converged, yet row {unseen.argmax()} is well inside its margin and no support vector")
