"""From a problem to the best judged answer, by whichever engine suits it."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svm_qp.answer.judge import Claim, judge
from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import Array, is_lazy, is_sparse, shifted
from svm_qp.base.kept import gram_of
from svm_qp.base.problem import Problem
from svm_qp.base.threads import cores
from svm_qp.base.watch import Watch
from svm_qp.engines.kernel import fit_products, search_margins
from svm_qp.engines.linear import fit_rows
from svm_qp.engines.stored import fit_stored
from svm_qp.engines.subgradient import descend_subgradient
from svm_qp.exact.box import Overlap
from svm_qp.exact.digits import with_more_digits
from svm_qp.exact.finish import better, finish_features
from svm_qp.exact.overlap import find_copies, holds_for_polynomial, not_separable
from svm_qp.exact.spaces import CACHE_BYTES, NARROW
from svm_qp.kernels import Linear, Polynomial

METHODS = ("auto", "smo", "subgradient")
SMALL = 1500  # rows up to which a kernel fit keeps its whole Gram matrix


@dataclass(frozen=True)
class Effort:
    """How to search, and what it may use."""

    tol: float = 1e-8
    method: str = "auto"
    cache_bytes: float = CACHE_BYTES
    finish_bytes: float = 0.0  # what the exact finish may use for its rows and their factor, if that is more


def optimum(
    problem: Problem, effort: Effort, watch: Watch, start: Solution | None = None, name: str = "fit"
) -> Solution:
    """The best answer found, certified or not. Raises NotSeparableError, for `name`, where that is proved."""
    with cores:
        try:
            return _run(problem, effort, watch, start)
        except Overlap as proof:
            if isinstance(problem.kernel, Polynomial) and not holds_for_polynomial(problem, proof.weights):
                w = None if problem.rows is None else np.zeros(problem.rows.width)
                return judge(problem, Claim(np.zeros(len(problem.y)), 0.0, w), effort.tol, "fit", "newton")
            remedy = "Use a finite C." if name in ("fit", "dual", "primal_qp", "dual_qp") else "Use soft_margin."
            name = "The hard margin" if name == "fit" else name
            raise not_separable(problem, proof.weights, name, remedy) from None


def _run(problem: Problem, effort: Effort, watch: Watch, start: Solution | None) -> Solution:
    rows, tol = problem.rows, effort.tol
    assess = partial(judge, problem, tol=tol, formulation="fit")
    if effort.method != "auto" and is_lazy(problem.y):
        raise ValueError(f"method={effort.method!r} needs all rows in memory. For a Dask collection use 'auto'.")
    if effort.method == "subgradient":
        claim = descend_subgradient(problem, _warm_alpha(problem, start), tol, effort.cache_bytes, watch)
        return assess(claim, solver="subgradient")
    if rows is None:
        budgets = effort.cache_bytes, max(effort.cache_bytes, effort.finish_bytes)
        solution = _on_whole_gram(problem, effort, watch) or fit_products(
            problem, _warm_alpha(problem, start), tol, budgets, watch, partial(assess, solver="smo")
        )
        return with_more_digits(problem, solution, watch)
    # Conflicting copies are the quickest proof on wide rows, and a polynomial's rounded features can hide them.
    hidden = isinstance(problem.kernel, Polynomial) or (rows.width > NARROW and is_sparse(problem.X))
    if hidden and math.isinf(problem.C):
        find_copies(problem)
    if effort.method == "smo":
        block = rows.gather()
        products = replace(problem, rows=None, tiles=Linear().tiles(block.X, block.X))
        alpha = _warm_alpha(problem, start)
        alpha = np.zeros(rows.count) if alpha is None else alpha
        claim = search_margins(products, alpha, 0.0, effort.cache_bytes, watch)[0]
        claim = finish_features(block, problem.C, replace(claim, w=(claim.alpha * block.y) @ block.X), watch)
        solution = assess(claim, solver="smo")
    else:
        claim = fit_rows(rows, problem.C, _warm_plane(problem, start), watch)
        solution = assess(claim, solver="newton")
    # The short cuts (a start, merged rows, coordinate descent) can each cost the last digits. Go without them.
    for restart in (claim, None):
        if solution.certificate.ok or watch.expired() or rows.count > rows.room:
            break
        again = finish_features(rows.gather(), problem.C, restart, watch)
        solution = better(solution, assess(again, solver="newton"))
    return solution


def _on_whole_gram(problem: Problem, effort: Effort, watch: Watch) -> Solution | None:
    """A small kernel problem's certified answer, if the short cut finds it."""
    gram = gram_of(problem, effort.cache_bytes) if len(problem.y) <= SMALL else None
    claim = None if gram is None else fit_stored(problem, gram, watch)
    solution = None if claim is None else judge(replace(problem, tiles=gram), claim, effort.tol, "fit", "smo")
    return solution if solution is not None and solution.certificate.ok else None


def _warm_alpha(problem: Problem, start: Solution | None) -> Array | None:
    """Feasible multipliers from an earlier answer on these rows, or on the first of them."""
    if start is None or not isinstance(start.alpha, np.ndarray):  # on a cluster, or not saved
        return None
    count = min(len(problem.y), len(start.alpha))
    alpha, earlier = np.zeros(len(problem.y)), np.asarray(start.alpha[:count])
    at_bound = (earlier >= np.asarray(start.upper[:count])) & (earlier > 0)
    # Under a new C the rows at the bound mostly stay there. If there are few, the free rows keep their values.
    follows = math.isfinite(problem.C) and earlier @ at_bound > 0.5 * earlier.sum()
    alpha[:count] = earlier * (problem.C / start.C if follows else 1.0)
    if follows:
        alpha[:count][at_bound] = problem.upper[:count][at_bound]
    alpha = np.minimum(alpha, problem.upper)
    excess = float(alpha @ problem.y)
    if abs(excess) > 1e-13 * alpha.sum():
        heavy = problem.y * excess > 0
        alpha[heavy] *= max(0.0, 1 - abs(excess) / alpha[heavy].sum())
    return alpha


def _warm_plane(problem: Problem, start: Solution | None) -> Claim | None:
    rows = problem.rows
    if start is None or rows is None or start.boundary.w is None or len(start.boundary.w) != rows.width:
        return None
    plane = start.boundary
    move = shifted(np.zeros((1, rows.width)) if rows.origin is None else rows.origin[None], plane.origin)[0]
    same_rows = isinstance(problem.y, np.ndarray) and len(start.alpha) == rows.count
    alpha = _warm_alpha(problem, start) if same_rows else None
    return Claim(alpha, plane.offset + float(move @ plane.w), plane.w)
