"""A cone program as plain numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

from svm_qp.base.arrays import Array, Matrix


class Point(NamedTuple):
    """The variables, and a multiplier for each row."""

    x: Array
    z: Array


@dataclass(frozen=True, eq=False)
class Conic:
    """min ½xᵀPx + cᵀx with b − Ax in the cones `dims`: equalities, then inequalities, then the curved ones.

    P is CSC and A is CSR, and neither stores a 0.
    """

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

    def in_units(self, x_unit: float, z_unit: float) -> "Conic":
        return replace(self, P=self.P * (x_unit / z_unit), c=self.c / z_unit, b=self.b / x_unit)


def flat_cones(zero: int, nonneg: int) -> Any:
    """The `dims` of so many equalities and inequalities."""
    return SimpleNamespace(zero=zero, nonneg=nonneg, soc=[], psd=[], exp=0, p3d=[], pnd=[])
