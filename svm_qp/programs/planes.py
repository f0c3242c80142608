"""From numbers in a program's own coordinates to a Solution on the user's rows, with nothing improved."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from svm_qp.answer.boundary import Boundary
from svm_qp.answer.certificate import Certificate
from svm_qp.answer.intercept import best_intercept
from svm_qp.answer.judge import Claim, judge
from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import Array, dense, shifted
from svm_qp.base.checks import check_answer
from svm_qp.base.problem import Problem
from svm_qp.base.rows import Rows
from svm_qp.exact.multipliers import multipliers_of_plane
from svm_qp.kernels import Linear, Precomputed
from svm_qp.programs.definition import Data, Definition, Result


def program_rows(source: Problem, mu: float) -> Array:
    """The user's rows that the program has: a hard margin leaves out those of weight 0."""
    return np.flatnonzero(source.weights) if math.isinf(source.C) and math.isinf(mu) else np.arange(len(source.y))


def express(definition: Definition, kept: Array, solution: Solution, w: Any) -> Result:
    """The solution in the terms of the program on the `kept` rows."""
    per_row = {name: getattr(solution, name)[kept] for name in ("y", "sample_weight", "alpha", "functional_margin")}
    return definition.express(replace(solution, **per_row), w)


def judge_plane(source: Problem, data: Data, claim: Claim, tol: float, name: str, solver: str) -> Solution:
    """Judge w·x + b on the program's rows `data`, with one α for each. w need not be Σαyx."""
    kept, alpha = program_rows(source, data.mu), np.zeros(len(source.y))
    alpha[kept] = claim.alpha
    if source.rows is not None:
        b = claim.b if source.rows.origin is None else claim.b + float(claim.w @ source.rows.origin)
        solution = judge(source, Claim(alpha, b, claim.w), tol, name, solver, centre_b=False)
        if solution.certificate.residuals["stationarity"] < 1e-20:
            return solution
        # A mapped polynomial's support vectors would describe Σαyφ(x), which is another function.
        return replace(solution, boundary=replace(solution.boundary, vectors=None, coefficients=None))
    factored = replace(source, X=data.X, y=data.y, weights=data.weights, kernel=Linear(), rows=Rows.of(data.block))
    solution = judge(factored, claim, tol, name, solver, centre_b=False)
    pivots, coefficients = _expansion(data.X, claim.w)
    pivots = kept[pivots]
    vectors = pivots if isinstance(source.kernel, Precomputed) else source.X[pivots]
    width = source.X.shape[1] if source.X.ndim == 2 else None
    boundary = Boundary(source.kernel, float(claim.b), width, vectors=vectors, coefficients=coefficients)
    assert source.tiles is not None
    margins = source.y * (source.tiles.times(np.arange(len(source.y)), pivots, coefficients) + claim.b)
    rows = {"y": source.y, "sample_weight": source.weights, "alpha": alpha, "functional_margin": margins}
    return replace(solution, boundary=boundary, hull_points=None, **rows)


def _expansion(L: Array, w: Array) -> tuple[Array, Array]:
    """Rows and coefficients with Σ coefficients·L[rows] = w, so that f(x) = Σ coefficients·k(rows, x) + b.

    A pivoted Cholesky factor has, for each column, a row that ends there. Those rows make a triangle.
    """
    if not L.any():
        return np.zeros(1, np.intp), np.zeros(1)
    width = L.shape[1]
    ends = width - 1 - np.argmax(L[:, ::-1] != 0, axis=1)
    pivots = np.argmax(np.abs(L) * (ends[:, None] == np.arange(width)), axis=0)
    return pivots, solve_triangular(L[pivots], w, lower=True, trans="T")


def judge_vector(source: Problem, data: Data, z: Any, name: str, tol: float, solver: str) -> Solution:
    """A standard form's z. What z lacks (b for the dual, α for the primal) is what suits it best."""
    (count, width), is_dual = data.X.shape, name == "dual_qp"
    z = _check_vector(z, count if is_dual else width + 1 + (0 if data.hard else count), name)
    origin = None if source.rows is None else source.rows.origin
    block = data.block._replace(X=shifted(data.X, origin))
    if is_dual:
        alpha, w = z, (z * data.y) @ block.X
        b = best_intercept(block.X @ w, data.y, data.upper) - (0.0 if origin is None else float(w @ origin))
    else:
        w, b = z[:width], float(z[width])
        alpha = multipliers_of_plane(block, data.C, w, b + (0.0 if origin is None else float(w @ origin)))
    solution = judge_plane(source, data, Claim(alpha, b, w), tol, name, solver)
    xi = z[width + 1 :]
    value = float(w @ w / 2 + (-z.sum() if is_dual else data.upper[: len(xi)] @ xi))
    if not is_dual and not data.hard:
        solution = replace(solution, certificate=_with_slacks(solution, xi))
    return replace(solution, value=value, variables={"z": z})


def _with_slacks(solution: Solution, xi: Array) -> Certificate:
    """The plane's certificate takes the best slacks. z brings its own, which may be too small or too large."""
    proof, excess = solution.certificate, xi - np.maximum(1 - solution.functional_margin, 0)
    short, spare = (float(solution.upper @ np.maximum(sign * excess, 0)) / proof.primal for sign in (-1, 1))
    slackness = proof.residuals["complementary_slackness"] + spare
    return replace(
        proof, residuals={**proof.residuals, "primal_feasibility": short, "complementary_slackness": slackness}
    )


def _check_vector(z: Any, length: int, name: str) -> Array:
    if z is None:
        raise ValueError("z is None: the solver returned no answer. Look at its status, and run it again.")
    if np.shape(z) not in ((length,), (length, 1), (1, length)):
        raise ValueError(
            f"z has shape {np.shape(z)}, but this {name} has {length:,} variables. "
            "Pass the solver's whole primal vector, for the same data and C."
        )
    return check_answer(dense(z), "z")
