"""A cvxpy program as a well-scaled cone program, and the way back to its own names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.base.arrays import Array, Matrix
from svm_qp.programs.definition import Program, Result


class Point(NamedTuple):
    """The variables, and a multiplier for each row."""

    x: Array
    z: Array


@dataclass(frozen=True, eq=False)
class Conic:
    """min ½xᵀPx + cᵀx with b − Ax in the cones `dims`: equalities, then inequalities, then the curved ones."""

    P: Matrix
    c: Array
    A: Matrix
    b: Array
    dims: Any

    @property
    def flat_rows(self) -> int:
        return int(self.dims.zero + self.dims.nonneg)

    @cached_property
    def magnitudes(self) -> Matrix:
        return abs(self.A)

    def value(self, x: Array) -> float:
        return float(x @ (self.P @ x) / 2 + self.c @ x)

    def changed(self, columns: Matrix, rows: Matrix) -> "Conic":
        """The program in x', where x = columns·x', with its rows combined by `rows`. Then z = rowsᵀ·z'."""
        P, A = sparse.csc_array(columns.T @ self.P @ columns), sparse.csc_array(rows @ self.A @ columns)
        return Conic(P, columns.T @ self.c, A, rows @ self.b, self.dims)

    def in_units(self, x_unit: float, z_unit: float) -> "Conic":
        return replace(self, P=self.P * (x_unit / z_unit), c=self.c / z_unit, b=self.b / x_unit)


def compile_program(program: Program, intercept: Any = None) -> tuple[Conic, Callable[[Point], Result]]:
    """The cone program, and a function that reads a point of it. `intercept` is (variable, entry), if there is one.

    Nothing is stored on the cvxpy objects, which other formulations share.
    """
    problem = cp.Problem(program.objective, list(program.constraints.values()))
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, ignore_dpp=True, solver_opts={})
    size, dims = len(data["c"]), data["dims"]
    conic = _finite(Conic(sparse.csc_array(data.get("P", (size, size))), data["c"], data["A"], data["b"], dims))
    start = None if intercept is None else data["param_prob"].var_id_to_col.get(intercept[0].id)
    columns = sparse.eye_array(size) if start is None else _centring(conic.A, start + intercept[1])
    rows = sparse.eye_array(len(conic.b)) if intercept is not None else _row_centring(conic)
    centred = conic.changed(columns, rows)
    column_scales, row_scales = _equilibrium(centred)
    scaled = centred.changed(column_scales, row_scales)

    def read(point: Point) -> Result:
        x, z = columns @ (column_scales @ point.x), rows.T @ (row_scales @ point.z)
        raw = SimpleNamespace(x=x, z=z, obj_val=scaled.value(point.x), status="Solved", solve_time=0, iterations=0)
        found = chain.invert(raw, inverse)
        variables = _by_name(program.variables, found.primal_vars)
        return Result(float(found.opt_val), variables, _by_name(program.constraints, found.dual_vars))

    return scaled, read


def _by_name(objects: Any, values: Any) -> dict[str, Any]:
    found = {name: np.array(values[each.id], dtype=float) for name, each in objects.items() if each.id in values}
    return {name: value if value.ndim else float(value) for name, value in found.items()}


def _finite(conic: Conic) -> Conic:
    """An infinite bound constrains nothing: its row becomes 0 <= 1."""
    idle = np.isposinf(conic.b)
    idle[: conic.dims.zero] = idle[conic.flat_rows :] = False
    A = sparse.csc_array(sparse.diags_array(1.0 - idle) @ conic.A)
    conic = replace(conic, A=A, b=np.where(idle, 1.0, conic.b))
    if not all(np.isfinite(part).all() for part in (conic.P.data, conic.c, conic.A.data, conic.b)):
        raise ValueError("An edit holds NaN, or an infinity that is not an idle bound. Check its constants.")
    return conic


def _centring(A: Matrix, pivot: int) -> Matrix:
    """The change of variables that centres the features: each dense column loses its part along the intercept's."""
    size, column = A.shape[1], A[:, [pivot]].toarray().ravel()
    shared = (A != 0).T @ (column != 0).astype(float)
    means = np.where(2 * shared > np.count_nonzero(column), A.T @ column, 0.0) / (column @ column or 1.0)
    means[pivot] = 0
    moved = np.flatnonzero(means)
    return sparse.eye_array(size) - sparse.csr_array((means[moved], (np.full(len(moved), pivot), moved)), (size, size))


def _row_centring(conic: Conic) -> Matrix:
    """The same for a dual, whose features are rows: its sums (yᵀα, or one per hull) are taken from the others."""
    equalities = sparse.csr_array(conic.A[: conic.dims.zero])
    counts, squares = (equalities != 0).sum(axis=1), (equalities**2).sum(axis=1)
    widths = np.where((squares == counts) & (abs(equalities).sum(axis=1) == counts), counts, 0)
    change = sparse.eye_array(conic.dims.zero)
    for _ in range(2):
        if widths.any():
            pivot = int(widths.argmax())
            change = _centring(equalities.T, pivot).T @ change
            widths[abs(equalities) @ abs(equalities[[pivot]]).toarray().ravel() > 0] = 0
    return sparse.block_diag([change, sparse.eye_array(len(conic.b) - conic.dims.zero)], format="csr")


def _equilibrium(conic: Conic) -> tuple[Matrix, Matrix]:
    """Powers of 2, which round nothing, that bring the largest entry of each column and row of A to about 1."""
    A = sparse.csr_array(conic.magnitudes)
    # A bound on one variable says nothing about that variable's units.
    mixed = sparse.diags_array(1.0 * ((A != 0).sum(axis=1) > 1)) @ A
    rows = _reciprocal(mixed[: conic.dims.zero], axis=1)
    rows = sparse.diags_array(np.concatenate([rows, np.ones(len(conic.b) - len(rows))]))
    columns = sparse.diags_array(_reciprocal(rows @ mixed, axis=0))
    rows = _reciprocal(A @ columns, axis=1)
    rows[conic.flat_rows :] = 1  # a curved cone would change its shape
    return columns, sparse.diags_array(rows)


def _reciprocal(A: Matrix, axis: int) -> Array:
    largest = A.max(axis=axis).toarray().ravel() if A.shape[axis] and A.shape[1 - axis] else np.ones(A.shape[1 - axis])
    return 2.0 ** -np.round(np.log2(np.where(largest > 0, largest, 1)))
