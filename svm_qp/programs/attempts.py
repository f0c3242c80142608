"""One program on one small set of rows: solvers and scales are tried until a raw answer is good."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svm_qp.answer.certificate import Certificate
from svm_qp.answer.judge import Claim, judge
from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import is_sparse, stored
from svm_qp.base.problem import Problem
from svm_qp.exact.conditioning import Frame, natural_frame
from svm_qp.programs.definition import Answer, Data, Definition, Result
from svm_qp.programs.solvers import CVXPY, run_program, solver_order

RAW_TOL = 1e-5  # a raw answer this good shows that the program itself is right


@dataclass(frozen=True, eq=False)
class Attempt:
    """A solver's own answer. `data`, `result` and `answer` are in the frame it ran in; the rest are not."""

    solver: str
    data: Data
    result: Result
    answer: Answer
    scale: float
    claim: Claim
    certificate: Certificate

    @property
    def objective(self) -> float:
        return self.answer.objective / self.scale**2

    @property
    def error(self) -> float:
        """The largest of its gap, its KKT residuals, and its value's distance from what its point attains."""
        proof = self.certificate
        misstated = abs(self.objective - proof.primal) / proof.primal if 0 < proof.primal < math.inf else math.inf
        return max(abs(proof.gap), misstated, *proof.residuals.values())


def best_attempt(definition: Definition, data: Data, guide: Solution, solver: str, verbose: bool) -> Attempt | None:
    """The first raw answer that is good, or else the best. The guide sets only the units."""
    best = None
    for name, frame, patient in _trials(definition, data, guide, solver):
        attempt = _attempt(definition, data, frame, name, patient, verbose)
        if attempt is not None and (best is None or attempt.error < best.error):
            best = attempt
        if best is not None and best.error <= RAW_TOL / 10:
            break
    return best


def _trials(definition: Definition, data: Data, guide: Solution, solver: str) -> Iterator[tuple[str, Frame, bool]]:
    frame = natural_frame(data.X)
    spread = frame.scale
    # In these units the program's optimum is about 1, so that absolute tolerances mean what they say.
    unit = 1 / math.sqrt(guide.objective) if 0 < guide.objective < math.inf else spread
    if definition.name in ("convex_hull", "max_margin") and 0 < guide.margin < math.inf:
        unit = unit**2 / guide.margin
    scales = [math.sqrt(spread * unit), unit, spread]
    *hasty, last = solver_order(solver, definition.name, definition.is_cone)
    for name in hasty:
        yield name, replace(frame, scale=scales[0]), False
    for scale in scales:
        yield last, replace(frame, scale=scale), True


def _attempt(
    definition: Definition, data: Data, frame: Frame, solver: str, patient: bool, verbose: bool
) -> Attempt | None:
    framed = replace(data, X=frame.rows(data.X), C=data.C * frame.scale**2)
    count, width = framed.X.shape
    size = stored(framed.X) + 10 * count + (count if definition.needs_gram else min(count, width)) ** 2 // 2
    with CVXPY:
        result = run_program(definition.build(framed), solver, size, patient=patient, verbose=verbose)
    if result is None:
        return None
    with np.errstate(all="ignore"):
        answer = definition.recover(framed, result)
        if not all(np.isfinite(part).all() for part in answer):
            return None
        w, b = frame.plane(answer.w, answer.b)
        claim = Claim(answer.alpha / frame.scale**2, b, w)
        return Attempt(solver, framed, result, answer, frame.scale, claim, _judge_raw(data, claim))


def _judge_raw(data: Data, claim: Claim) -> Certificate:
    """Under a large C, a hair inside the margin costs much. So the plane may first be stretched by a hair."""
    problem = Problem.linear(data.block, data.C)
    assert claim.w is not None
    shortfall = 1 - data.y * (data.X @ claim.w + claim.b)
    stretch = 1 + (1 + 1e-3) * shortfall.max(where=shortfall < RAW_TOL, initial=0) + 1e-15
    claims = claim, replace(claim, w=claim.w * stretch, b=claim.b * stretch)
    proofs = [judge(problem, each, RAW_TOL, "", "", centre_b=False).certificate for each in claims]
    return min(proofs, key=lambda proof: proof.primal)


def densest(data: Data) -> Data:
    """Small sparse rows as dense ones where most entries are stored anyway, which lets them be centred."""
    if is_sparse(data.X) and np.prod(data.X.shape, dtype=float) <= max(2 * data.X.nnz, 2**12):
        return replace(data, X=data.X.toarray())
    return data
