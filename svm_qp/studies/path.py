"""`path`: certified solutions along C, each started from the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_qp.answer.judge import Claim, judge
from svm_qp.answer.solution import Solution, Step
from svm_qp.base.arrays import Array
from svm_qp.base.checks import check_number, check_tol
from svm_qp.base.errors import ConvergenceError
from svm_qp.base.kept import gram_of
from svm_qp.base.problem import Problem, check_C, check_problem
from svm_qp.base.threads import cores
from svm_qp.base.watch import Watch
from svm_qp.engines.optimum import Effort
from svm_qp.engines.stored import fit_stored
from svm_qp.routes.fit import fit_problem
from svm_qp.studies.progress import counted


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Solution]):
    """One certified Solution per value of C, in the order in which the values were given."""

    solutions: tuple[Solution, ...]

    def __len__(self) -> int:
        return len(self.solutions)

    def __getitem__(self, position: Any) -> Any:
        found = self.solutions[position]
        return Path(found) if isinstance(position, slice) else found

    @property
    def Cs(self) -> Array:
        return np.array([solution.C for solution in self])

    def __repr__(self) -> str:
        lines = [f"{'C':>10} {'objective':>12} {'margin':>10} {'support':>8} {'at bound':>8} {'gap':>8}"]
        for s in self:
            counts = f"{int((s.alpha > 0).sum()):8} {int(at_bound(s).sum()):8}"
            lines.append(f"{s.C:10.4g} {s.objective:12.6g} {s.margin:10.4g} {counts} {abs(s.certificate.gap):8.0e}")
        return "\n".join(lines)


def path(
    X: Any,
    y: Any,
    Cs: Any,
    *,
    kernel: Any = None,
    sample_weight: Any = None,
    tol: float = 1e-8,
    cache_size: float = 2000.0,
    progress: bool | None = None,
) -> Path:
    """What `fit` gives at each of `Cs`, in less time: answers and kernel values are reused from one C to the next.

    The other arguments and the errors are those of `fit`. `svm_qp.plot.path` draws the result.

    >>> solutions = path([[0], [2]], ["no", "yes"], Cs=[0.25, 1, 4])
    >>> [round(solution.margin, 9) for solution in solutions]
    [2.0, 1.0, 1.0]
    """
    penalties = check_Cs(Cs)
    effort = Effort(check_tol(tol), cache_bytes=1e6 * check_number("cache_size", cache_size))
    rising = sorted(set(penalties))
    with cores:
        walker = Walker(check_problem(X, y, rising[0], kernel, sample_weight), effort)
        by_C = {C: walker.solve(C, Watch()) for C in counted(rising, len(rising), "values of C", progress)}
    return Path(tuple(by_C[C] for C in penalties))


def check_Cs(Cs: Any, name: str = "Cs") -> list[float]:
    """At least one valid C."""
    values = list(Cs) if np.iterable(Cs) and not isinstance(Cs, str) else []
    if not values:
        raise ValueError(f"{name} must list at least one value of C, such as np.logspace(-2, 2, 9), not {Cs!r}.")
    return [check_C(C) for C in values]


def at_bound(solution: Solution) -> Array:
    """Whether each row's α is at C·weight."""
    return (solution.alpha > 0) & (solution.alpha >= solution.upper)


class Walker:
    """Solves one problem at rising values of C, and keeps what the next value can use."""

    def __init__(self, problem: Problem, effort: Effort) -> None:
        self.problem, self.gram, self.effort = problem, gram_of(problem, effort.cache_bytes), effort
        self.last: Solution | None = None

    def solve(self, C: float, watch: Watch) -> Solution:
        """What `fit` gives at C. A short cut is judged as any answer is, and the general engine backs it."""
        problem = self.problem.with_C(C)
        found = self._short_cut(problem, watch)
        if found is not None and found.certificate.ok:
            proof = found.certificate
            self.last = replace(found, history=(Step(watch.elapsed, proof.primal, proof.dual),))
        else:
            if found is not None and self.last is not None:
                self.gram = None  # rounding defeated the short cut, and it grows with C
            self.last = self._by_general_engine(problem, watch, found if problem.rows is None and found else self.last)
        return self.last

    def _short_cut(self, problem: Problem, watch: Watch) -> Solution | None:
        last, gram, tol = self.last, self.gram, self.effort.tol
        if gram is not None:
            problem = replace(problem, tiles=gram)
        if last is not None and not at_bound(last).any():  # then it is the hard margin, optimal for every larger C
            return judge(problem, Claim(last.alpha, last.boundary.offset, last.boundary.w), tol, "fit", last.solver)
        claim = None if gram is None else fit_stored(problem, gram, watch, last)
        return None if claim is None else judge(problem, claim, tol, "fit", "smo")

    def _by_general_engine(self, problem: Problem, watch: Watch, start: Solution | None) -> Solution:
        """A start must not cost an answer that `fit` would have found without one."""
        try:
            return fit_problem(problem, self.effort, watch, start)
        except ConvergenceError:
            if start is None or watch.expired():
                raise
        return fit_problem(problem, self.effort, watch)
