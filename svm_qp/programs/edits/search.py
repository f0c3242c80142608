"""Looking for a point that the judge accepts: a solver, in one set of units after another, and an exact finish."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from scipy import sparse

from svm_qp.answer.certificate import Certificate
from svm_qp.base.arrays import Array
from svm_qp.programs.definition import Program
from svm_qp.programs.edits.conic import Conic, Point
from svm_qp.programs.edits.kkt import certify, error, proves_infeasible, proves_unbounded, sizes
from svm_qp.programs.raw import USABLE
from svm_qp.programs.solvers import NO_CONES, CannotExpress, Options, run_program, settings

OWN = ("auto", "clarabel")
TIGHT = {f"tol_{name}": 1e-13 for name in ("gap_abs", "gap_rel", "feas", "infeas_abs", "infeas_rel")}


class Found(NamedTuple):
    point: Point
    certificate: Certificate
    raw: Certificate  # before the exact finish


class NoOptimum(Exception):
    """The program is infeasible or unbounded, and `ray` has been checked to prove it."""

    def __init__(self, ray: Point, infeasible: bool) -> None:
        self.ray, self.infeasible = ray, infeasible


def search(conic: Conic, options: Options) -> Found | None:
    """The first certified point, or else the best; None if the solver gave none."""
    best = None
    for point in _raw_points(conic, options):
        raw = certify(conic, point, options.tol)
        candidates = [Found(point, raw, raw)]
        if not raw.ok:
            _require_optimum(conic, point)
        if error(raw) <= USABLE or options.solver in OWN:  # else the answer would be the finish's, under another name
            candidates += [Found(*each, raw) for each in _finishes(conic, point, options.tol)]
        found = min(candidates, key=lambda each: (not each.certificate.ok or each.point is point, _error(each)))
        if found.certificate.ok:
            return found
        best = min(best or found, found, key=_error)
    if options.solver not in OWN:
        _require_optimum(conic, _clarabel(conic.in_units(*_first_units(conic)), TIGHT))
    return best


def _error(found: Found) -> float:
    return error(found.certificate)


def _require_optimum(conic: Conic, ray: Point) -> None:
    if proves_infeasible(conic, ray.z):
        raise NoOptimum(ray, infeasible=True)
    if proves_unbounded(conic, ray.x):
        raise NoOptimum(ray, infeasible=False)


def _first_units(conic: Conic) -> tuple[float, float]:
    x_unit = float(np.median(np.abs(conic.b[conic.b != 0]))) if conic.b.any() else 1.0
    costs = np.abs(conic.c).max() or conic.P.diagonal().max() * x_unit
    return x_unit, float(costs) or 1.0


def _raw_points(conic: Conic, options: Options) -> Iterator[Point]:
    """Solvers' tolerances are absolute, so each answer, however rough, sets the units for the next."""
    first = units = _first_units(conic)
    point: Point | None
    for trial in range(5):
        scaled = conic.in_units(*units)
        if options.solver in OWN:
            cautious = {"static_regularization_constant": 1e-12, "max_step_fraction": 0.9} if trial % 2 else {}
            point = _clarabel(scaled, TIGHT | cautious, options.verbose)
        else:
            point = _by_cvxpy(scaled, options)
        if point is None or not all(np.isfinite(part).all() for part in point):
            units = first[0], first[1] * 1e-3 ** (trial + 1)
            continue
        point = Point(point.x * units[0], point.z * units[1])
        yield point
        units = _units_at(conic, point) if trial != 2 else (first[0], first[1] * 1e-4)


def _units_at(conic: Conic, point: Point) -> tuple[float, float]:
    reach, scale = sizes(conic, point.x)
    return reach, min(scale / reach, float(np.abs(point.z).max(initial=0))) or 1.0


def _clarabel(conic: Conic, chosen: dict[str, Any], verbose: bool = False) -> Point:
    """The last iterate, whatever the status: on a program without an optimum it is the proof of that."""
    data = {"P": conic.P, "c": conic.c, "A": conic.A, "b": conic.b, "dims": conic.dims}
    result = CLARABEL().solve_via_data(data, False, verbose, chosen)
    return Point(np.array(result.x), np.array(result.z))


def _by_cvxpy(conic: Conic, options: Options) -> Point | None:
    """Any other solver. The curved cones get a variable of their own, so every multiplier is a linear row's."""
    dims, zero, flat = conic.dims, conic.dims.zero, conic.flat_rows
    if dims.psd or dims.p3d or dims.pnd or (flat < len(conic.b) and options.solver in NO_CONES):
        raise CannotExpress(f"The edits need cones that {options.solver} cannot take here. Use solver='auto'.")
    x, A = cp.Variable(len(conic.c)), sparse.csr_array(conic.A)
    rows = {}
    if zero:
        rows["zero"] = A[:zero] @ x == conic.b[:zero]
    if dims.nonneg:
        rows["nonneg"] = A[zero:flat] @ x <= conic.b[zero:flat]
    cones = []
    if flat < len(conic.b):
        s, ends = cp.Variable(len(conic.b) - flat), np.cumsum([0, *dims.soc])
        rows["curved"] = A[flat:] @ x + s == conic.b[flat:]
        cones = [cp.norm(s[start + 1 : stop]) <= s[start] for start, stop in zip(ends, ends[1:], strict=False)]
        if dims.exp:
            cones.append(cp.ExpCone(*(s[ends[-1] + part :: 3] for part in range(3))))
    curved = np.flatnonzero(conic.P.diagonal())
    bend = cp.quad_form(x[curved], cp.psd_wrap(conic.P[curved][:, curved])) / 2 if len(curved) else 0
    program = Program(cp.Minimize(bend + conic.c @ x), rows | {str(i): cone for i, cone in enumerate(cones)}, {"x": x})
    size = A.nnz + conic.P.nnz + 10 * len(conic.b) + 1
    result = run_program(program, options.solver, settings(options.solver, size, patient=True), options.verbose)
    if result is None:
        return None
    return Point(result.variables["x"], np.concatenate([[], *(np.ravel(result.multipliers[name]) for name in rows)]))


def _finishes(conic: Conic, point: Point, tol: float) -> Iterator[tuple[Point, Certificate]]:
    """Points whose idle multipliers are exactly 0: by Newton steps where no cone is curved, or else by fiat."""
    units = _units_at(conic, point)
    for stepped in _newton_steps(conic, point, *units) if conic.flat_rows == len(conic.b) else ():
        proof = certify(conic, stepped, tol)
        yield stepped, proof
        if error(proof) <= min(tol, 1e-12):
            return
        if error(proof) > 1e3:  # the binding rows were misread
            break
    trimmed = Point(point.x, point.z * _binding(conic, point, *units))
    yield trimmed, certify(conic, trimmed, tol)


def _binding(conic: Conic, point: Point, x_unit: float, z_unit: float) -> Array:
    """Of an inequality's slack and its multiplier, the smaller belongs at 0. Every other row binds."""
    binding = point.z / z_unit > (conic.b - conic.A @ point.x) / x_unit
    binding[: conic.dims.zero] = binding[conic.flat_rows :] = True
    return binding


def _newton_steps(conic: Conic, point: Point, x_unit: float, z_unit: float) -> Iterator[Point]:
    """Each step takes the binding inequalities as equalities."""
    x, z = point
    A, is_inequality = sparse.csr_array(conic.A), np.arange(len(conic.b)) >= conic.dims.zero
    for _ in range(6):
        slack, binding = conic.b - A @ x, _binding(conic, Point(x, z), x_unit, z_unit)
        z = z * binding
        rows = np.flatnonzero(binding)
        gradient = conic.P @ x + conic.c + A.T @ z
        step = _newton_step(Conic(conic.P, gradient, A[rows].tocsc(), slack[rows], None).in_units(x_unit, z_unit))
        if not all(np.isfinite(part).all() for part in step):
            return
        x = _on_bounds(x + step.x * x_unit, 1e-15 * x_unit, A[rows], conic.b[rows])
        z[rows] += step.z * z_unit
        yield Point(x, np.where(is_inequality & (z < 0), 0.0, z))


def _newton_step(equations: Conic) -> Point:
    """The KKT system of a program with only equalities. Clarabel's regularised factor copes where it is singular."""
    size = float(np.abs(np.concatenate([equations.b, equations.c])).max()) or 1.0
    dims = SimpleNamespace(zero=len(equations.b), nonneg=0, soc=[], psd=[], exp=0, p3d=[], pnd=[])
    step = _clarabel(Conic(equations.P, equations.c / size, equations.A, equations.b / size, dims), {"max_iter": 0})
    return Point(step.x * size, step.z * size)


def _on_bounds(x: Array, rounding: float, A: Any, b: Array) -> Array:
    """A variable that only rounding keeps from 0, or from a bound of its own that binds, is put there."""
    x = np.where(np.abs(x) < rounding, 0.0, x)
    single = np.flatnonzero(np.diff(A.indptr) == 1)
    x[A.indices[A.indptr[single]]] = b[single] / A.data[A.indptr[single]] + 0.0
    return x
