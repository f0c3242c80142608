"""A formulation on given data, before it is solved."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.answer.solution import Solution
from svm_qp.base.arrays import stored
from svm_qp.base.checks import check_tol
from svm_qp.base.definite import gram_factor
from svm_qp.base.errors import unknown
from svm_qp.base.problem import Problem
from svm_qp.base.rows import Block
from svm_qp.base.watch import Watch
from svm_qp.engines.optimum import Effort, optimum
from svm_qp.kernels import Linear
from svm_qp.programs import limits
from svm_qp.programs.definition import Data, Definition, Program
from svm_qp.programs.nu import matching_optimum
from svm_qp.programs.running import Job, Options, certified, refuse_early
from svm_qp.programs.solvers import CVXPY, check_solver, solver_order


@dataclass(frozen=True, eq=False, repr=False)
class Formulation:
    """`problem` is the cvxpy problem on all rows, in the user's units, and `f["w"]` one of its variables."""

    definition: Definition
    source: Problem
    mu: float = math.inf

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def statement(self) -> str:
        return self.definition.statement

    @property
    def latex(self) -> str:
        return self.definition.latex

    @cached_property
    def data(self) -> Data:
        """The rows that `problem` is written on. A hard margin leaves out those of weight 0."""
        source, count = self.source, len(self.source.y)
        if source.tiles is not None:
            limits.check_gram_rows(self.name, count)
            X = gram_factor(source.tiles.block(np.arange(count), np.arange(count)))
        else:
            X = source.X if isinstance(source.kernel, Linear) else source.kernel.features(source.X)  # type: ignore[union-attr]
        block = Block(X, source.y, source.weights)
        if math.isinf(source.C) and math.isinf(self.mu) and not source.weights.all():
            block = block.take(np.flatnonzero(source.weights))
        return Data(*block, source.C, self.mu)

    @cached_property
    def program(self) -> Program:
        if self.definition.needs_gram:
            limits.check_size(self.definition, len(self.source.y), stored(self.data.X))
        with CVXPY:
            return self.definition.build(self.data)

    @cached_property
    def problem(self) -> Any:
        return cp.Problem(self.program.objective, list(self.program.constraints.values()))

    @property
    def constraints(self) -> dict[str, Any]:
        return dict(self.program.constraints)

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self.program.variables)

    def __getitem__(self, name: str) -> Any:
        if name not in self.program.variables:
            raise unknown("variable", name, self.program.variables)
        return self.program.variables[name]

    def solve(self, *, solver: str = "auto", tol: float = 1e-8, reduce: bool = True, verbose: bool = False) -> Solution:
        """The certified answer; see `svm_qp.solve`."""
        options = Options(check_solver(solver), check_tol(tol), reduce, verbose)
        solver_order(options.solver, self.name, self.definition.is_cone)
        refuse_early(self.definition, self.source, reduce)
        effort = Effort(min(options.tol, 1e-8))
        if math.isinf(self.mu):
            guide = optimum(self.source, effort, Watch(), name=self.name)
        else:
            guide = matching_optimum(self.source, self.mu, effort)
        return certified(Job(self.definition, self.source.with_C(guide.C), self.mu, guide, options))

    def __repr__(self) -> str:
        return f"{self.name} on {len(self.source.y):,} rows\n{self.statement}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"
