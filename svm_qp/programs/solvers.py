"""Running a cvxpy program with a general solver. Its status is never read: the certificate decides."""

import threading
import warnings
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.base.errors import unknown
from svm_qp.programs.definition import Program, Result

# cvxpy numbers its objects from a global counter, and warning filters are global too.
CVXPY = threading.RLock()
NO_CONES = {"osqp", "highs", "piqp", "proxqp", "daqp", "qpalm", "mpax"}
LINEAR_ONLY = {"scipy", "glpk", "glpk_mi", "glop", "cbc", "pdlp"}


class CannotExpress(ValueError):
    """The named solver does not take this kind of program."""


class _Interruptible(cp.Problem):
    """OSQP, ECOS and SCS catch Ctrl-C themselves, and cvxpy reports a failure, after which the next would be tried."""

    def unpack_results(self, solution: Any, chain: Any, inverse_data: Any) -> None:
        info = solution.get("info") if isinstance(solution, dict) else getattr(solution, "info", None)
        status = info.get("status", info.get("exitFlag")) if isinstance(info, dict) else getattr(info, "status", None)
        if status in ("interrupted", -4):  # the number is ECOS's
            raise KeyboardInterrupt
        super().unpack_results(solution, chain, inverse_data)


@cache
def installed() -> tuple[str, ...]:
    return tuple(name.lower() for name in cp.installed_solvers())


def check_solver(solver: Any) -> str:
    name = solver.lower() if isinstance(solver, str) else solver
    if name == "ecos" and name not in installed():
        raise ValueError("ECOS is not installed. Install svm_qp with its extra `ecos`, or use solver='clarabel'.")
    if name != "auto" and name not in installed():
        raise unknown("solver", solver, ("auto", *installed()))
    if name in LINEAR_ONLY:
        raise ValueError(f"solver={solver!r} takes only linear programs. Use 'osqp', 'clarabel' or 'auto'.")
    return name


def solver_order(solver: str, name: str, is_cone: bool) -> list[str]:
    """The solvers to try in turn. One that the user named is never swapped."""
    if solver == "auto":
        return [first for first in ("ecos" if is_cone else "osqp",) if first in installed()] + ["clarabel"]
    if is_cone and solver in NO_CONES:
        raise CannotExpress(f"{name} is a cone program, which {solver} cannot take. Use 'ecos' or 'clarabel'.")
    return [solver]


def _options(solver: str, size: int, patient: bool) -> dict[str, Any]:
    """Tight tolerances, and infeasibility tests all but off: these programs have a solution, and the tests err."""
    if solver == "osqp":
        # Its polishing prints and fails silently, and the exact finish does that job.
        steps = np.clip((2e9 if patient else 1e7) / size, 2000 if patient else 50, 100_000 if patient else 2000)
        never = {"eps_prim_inf": 1e-30, "eps_dual_inf": 1e-30}
        return {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": int(steps), "polishing": False, **never}
    if solver == "clarabel":
        never = {f"{kind}tol_infeas_{measure}": 1e-30 for kind in ("", "reduced_") for measure in ("abs", "rel")}
        return {
            "tol_gap_abs": 1e-14,
            "tol_gap_rel": 1e-12,
            "tol_feas": 1e-12,
            "max_step_fraction": 0.9,  # at its default of 0.99 it cycles on some duals with a wide box
            "accept_unknown": True,
            **never,
        }
    if solver == "ecos":
        return {"abstol": 1e-12, "reltol": 1e-11, "feastol": 1e-11, "max_iters": 200}
    if solver == "scs":
        return {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": int(np.clip(1e9 / size, 2000, 200_000))}
    return {"time_limit": 120.0} if solver == "highs" else {}


def run_program(program: Program, solver: str, size: int, *, patient: bool, verbose: bool = False) -> Result | None:
    """The solver's last iterate, or None if it has none. `size` is roughly the numbers in the program."""
    problem = _Interruptible(program.objective, list(program.constraints.values()))
    with CVXPY, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            problem.solve(solver=solver.upper(), warm_start=False, verbose=verbose, **_options(solver, size, patient))
        except (cp.SolverError, ArithmeticError, ValueError):  # each solver has its own way to give up
            return None
    variables = {name: variable.value for name, variable in program.variables.items()}
    multipliers = {name: constraint.dual_value for name, constraint in program.constraints.items()}
    numbers = [problem.value, *variables.values(), *multipliers.values()]
    if any(value is None or not np.isfinite(value).all() for value in numbers):
        return None
    return Result(float(problem.value), variables, multipliers)
