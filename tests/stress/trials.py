"""One problem through one route, and what came of it."""

import math
import warnings
from typing import NamedTuple

import svm_qp
from tests.stress.oracle import fault_in_answer, fault_in_proof

SOFT = ("soft_margin", "hinge", "dual", "convex_hull", "primal_qp", "dual_qp")
HARD = ("max_margin", "hard_margin", "dual", "convex_hull", "primal_qp", "dual_qp")
ROUTES = ("fit", "smo", "solve", "svc")
GOOD = ("solved", "proved inseparable")
FAULTS = ("wrong", "false NotSeparableError", "leaked error", "over time")
VERDICTS = (*GOOD, "ConvergenceError", *FAULTS)


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


def route_name(problem, route):
    """The route itself, except that "solve" takes the formulations in rotation."""
    return (HARD if math.isinf(problem.C) else SOFT)[problem.seed % 6] if route == "solve" else route


def _nu(problem, route):
    return problem.nu if route == "convex_hull" and math.isfinite(problem.C) else None


def attempt(problem, route):
    """The Solution that a route gives, or whatever it raises. A warning counts as raised."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = _run(problem, route)
        except Exception as error:
            return error
    return caught[0].message if caught else result


def _run(problem, route):
    X, y, shared = problem.X, problem.y, {"kernel": problem.kernel, "sample_weight": problem.weights}
    if route in ("fit", "smo"):
        return svm_qp.fit(X, y, C=problem.C, method="smo" if route == "smo" else "auto", progress=False, **shared)
    if route == "svc":
        return svm_qp.SVC(C=problem.C, kernel=problem.kernel).fit(X, y, problem.weights).solutions_[0]
    if route == "convex_hull":
        shared["nu"] = _nu(problem, route)
    elif route not in ("max_margin", "hard_margin"):
        shared["C"] = problem.C
    return svm_qp.solve(route, X, y, **shared)


def assess(problem, route, result):
    """The oracle's verdict on the result of `attempt`."""
    if isinstance(result, svm_qp.NotSeparableError):
        fault = fault_in_proof(problem, result.weights, _nu(problem, route))
        return Outcome("false NotSeparableError", fault) if fault else Outcome("proved inseparable")
    if isinstance(result, svm_qp.ConvergenceError):
        return Outcome("ConvergenceError", str(result))
    if isinstance(result, Exception):
        return Outcome("leaked error", repr(result))
    fault = fault_in_answer(problem, result, _nu(problem, route))
    return Outcome("wrong", fault) if fault else Outcome("solved")
