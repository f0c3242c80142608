"""Kernels: k(x, z) = φ(x)·φ(z). Calling one on two sets of rows gives the matrix of its values.

>>> Polynomial(degree=2, gamma=1, coef0=1)([[1, 1]], [[1, 1], [1, -1]])
array([[9., 1.]])
"""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

import numpy as np

from svm_qp.base.arrays import Array, dense, spans
from svm_qp.base.checks import LARGEST, check_matrix, check_number
from svm_qp.base.tiles import DistanceTiles, ProductTiles, StoredTiles, Tiles

__all__ = ["RBF", "Function", "Linear", "Polynomial", "Precomputed", "RationalQuadratic"]


def _check_length(name: str, value: Any) -> float:
    length = check_number(name, value)
    if not 1 / LARGEST < length < LARGEST:
        raise ValueError(f"{name}={length:g} is outside the limits 1e-100 to 1e100. Rescale the features.")
    return length


def _exp(values: Array) -> Array:
    from svm_qp.base.exponential import exponentiate  # Numba loads only once a kernel value is wanted

    return exponentiate(values)


class _OnVectors:
    """A kernel that is a function of x·z or of ‖x − z‖²."""

    def tiles(self, A: Any, B: Any) -> Tiles:
        raise NotImplementedError

    def __call__(self, A: Any, B: Any = None) -> Array:
        left = check_matrix(A)
        right = left if B is None else check_matrix(B)
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"The rows have {left.shape[1]} and {right.shape[1]} features; they must match.")
        return self.tiles(left, right).block(np.arange(left.shape[0]), np.arange(right.shape[0]))


@dataclass(frozen=True)
class Linear(_OnVectors):
    """k(x, z) = x·z."""

    def tiles(self, A: Any, B: Any) -> Tiles:
        return ProductTiles(A, B, 1.0, lambda products: products)


@dataclass(frozen=True)
class Polynomial(_OnVectors):
    """k(x, z) = (gamma·x·z + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if check_number("degree", self.degree) % 1:
            raise ValueError(f"degree must be a whole number, not {self.degree!r}.")
        if isinstance(self.coef0, int | float | np.number) and self.coef0 < 0:
            raise ValueError(f"coef0={self.coef0} makes the polynomial kernel indefinite. Use coef0 >= 0.")
        object.__setattr__(self, "degree", int(self.degree))
        object.__setattr__(self, "gamma", check_number("gamma", self.gamma))
        object.__setattr__(self, "coef0", check_number("coef0", self.coef0, zero=True))

    def tiles(self, A: Any, B: Any) -> Tiles:
        return ProductTiles(A, B, self.gamma, self._raise, self.degree)

    def _raise(self, products: Array) -> Array:
        products += self.coef0
        power = products
        for bit in f"{self.degree:b}"[1:]:  # by squaring: np.power is many times slower
            power = power * power
            if bit == "1":
                power *= products
        return power

    def feature_count(self, inputs: int) -> int:
        """The number of columns of `features`."""
        return math.comb(inputs + (self.coef0 > 0) + self.degree - 1, self.degree)

    def features(self, X: Any) -> Array:
        """The explicit map φ, of shape (rows, monomials): the linear SVM on it is the kernel SVM.

        >>> Polynomial(degree=3).features([[1, 2, 3]]).shape
        (1, 20)
        """
        X = check_matrix(X)
        if X.shape[0] * self.feature_count(X.shape[1]) > 2**29:
            raise ValueError("This feature map would pass the limit of 4 GB. Use the kernel itself instead.")
        factors = np.multiply(dense(X), math.sqrt(self.gamma), dtype=float)  # a memory map keeps its own type
        if self.coef0:
            factors = np.column_stack([np.full(len(factors), math.sqrt(self.coef0)), factors])
        monomials = np.array(list(combinations_with_replacement(range(factors.shape[1]), self.degree)))
        # The multinomial coefficient, as the product of (position) / (place in its run of equal inputs).
        run, orderings = np.ones(len(monomials)), np.ones(len(monomials))
        for position in range(1, self.degree):
            run = np.where(monomials[:, position] == monomials[:, position - 1], run + 1, 1)
            orderings *= (position + 1) / run
        mapped = np.tile(np.sqrt(orderings), (len(factors), 1))
        for span in spans(len(factors), 512):
            for inputs in monomials.T:
                mapped[span] *= factors[span].take(inputs, axis=1)
        return mapped


@dataclass(frozen=True)
class RBF(_OnVectors):
    """The Gaussian kernel k(x, z) = exp(−gamma·‖x − z‖²). Give gamma (default 1), or sigma: gamma = 1/(2σ²).

    >>> RBF(sigma=0.5)
    RBF(gamma=2.0)
    """

    gamma: float = None  # type: ignore[assignment]  # always a number after __post_init__
    sigma: InitVar[float | None] = None

    def __post_init__(self, sigma: float | None) -> None:
        if sigma is not None and self.gamma is not None:
            raise ValueError("Give RBF either gamma or sigma, not both: gamma = 1/(2·sigma²).")
        gamma = self.gamma if sigma is None else 0.5 / _check_length("sigma", sigma) ** 2
        object.__setattr__(self, "gamma", 1.0 if gamma is None else check_number("gamma", gamma))

    def tiles(self, A: Any, B: Any) -> Tiles:
        return DistanceTiles(A, B, self.gamma, _exp, horizon=30.0)


@dataclass(frozen=True)
class RationalQuadratic(_OnVectors):
    """k(x, z) = (1 + ‖x − z‖²/(2·alpha·length_scale²))^(−alpha)."""

    alpha: float = 1.0
    length_scale: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", check_number("alpha", self.alpha))
        object.__setattr__(self, "length_scale", _check_length("length_scale", self.length_scale))

    def tiles(self, A: Any, B: Any) -> Tiles:
        return DistanceTiles(A, B, 0.5 / self.length_scale**2, self._decay)

    def _decay(self, closeness: Array) -> Array:
        closeness *= -1 / self.alpha
        np.log1p(np.maximum(closeness, 0, out=closeness), out=closeness)
        closeness *= -self.alpha
        return _exp(closeness)


@dataclass(frozen=True)
class Precomputed:
    """X is the Gram matrix. To predict, pass k(new row, training row), of shape (new rows, training rows)."""

    def tiles(self, A: Any, B: Any) -> Tiles:
        return StoredTiles(dense(A))


@dataclass(frozen=True)
class Function:
    """Any function, of two rows (giving a number) or of two sets of rows (giving a matrix).

    A bare function passed as `kernel` is wrapped in this. The rows need not be vectors.

    >>> Function(lambda s, t: len(set(s) & set(t)))(["ab", "bc"], ["abc"])
    array([[2.],
           [2.]])
    """

    function: Callable[[Any, Any], Any]

    def __call__(self, A: Any, B: Any = None) -> Array:
        A = _indexable(A)
        B = A if B is None else _indexable(B)
        if self._takes_sets(A):
            return np.asarray(dense(self.function(A, B)), dtype=float)
        values = np.empty((A.shape[0], B.shape[0]))
        for row, x in zip(values, A, strict=True):
            found = [self.function(x, z) for z in B]
            try:
                row[:] = found
            except (TypeError, ValueError):
                raise ValueError(
                    "A kernel function must give one number for two rows, or a matrix of shape (len(A), len(B)) "
                    f"for two sets of rows. For two rows it gave {found[0]!r:.60}."
                ) from None
        return values

    def _takes_sets(self, rows: Any) -> bool:
        """Two shapes are tried, since a function of two rows can match one by chance."""
        two, three = rows[np.zeros(2, int)], rows[np.zeros(3, int)]
        try:
            shapes = np.shape(self.function(two, three)), np.shape(self.function(three, two))
        except Exception:  # whatever a function of two rows raises when it is given sets
            return False
        return shapes == ((2, 3), (3, 2))

    def tiles(self, A: Any, B: Any) -> Tiles:
        return StoredTiles(check_matrix(self(A, B), "The kernel's matrix"), symmetric=A is B)


def _indexable(rows: Any) -> Any:
    return rows if hasattr(rows, "dtype") and not hasattr(rows, "iloc") else check_objects(rows)


def check_objects(rows: Any) -> Any:
    """Rows for a kernel function: a float matrix if they are vectors of numbers, else an array of objects."""
    try:
        table = rows if hasattr(rows, "nnz") else np.asarray(rows)
    except ValueError:  # rows of unequal length
        table = np.empty(0, dtype=object)
    if table.ndim == 0:
        raise ValueError(f"X must be a sequence of rows, not {type(rows).__name__}.")
    if table.ndim == 2 and table.dtype.kind in "biuf":
        return check_matrix(table)
    return np.fromiter(table if hasattr(rows, "columns") else rows, dtype=object)


Kernel: TypeAlias = Linear | Polynomial | RBF | RationalQuadratic | Precomputed | Function

BY_NAME: dict[str, Any] = {
    "linear": Linear,
    "rbf": RBF,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rational_quadratic": RationalQuadratic,
    "precomputed": Precomputed,
}


def parameters_of(name: str) -> tuple[str, ...]:
    return BY_NAME[name].__match_args__


def named(name: str, **settings: Any) -> Kernel:
    """The kernel of this name, with those of the settings that it has.

    >>> named("rbf", degree=3, gamma=0.5)
    RBF(gamma=0.5)
    """
    return BY_NAME[name](**{key: settings[key] for key in parameters_of(name) if key in settings})


def check_kernel(kernel: Any) -> Kernel:
    """The kernel that an argument stands for: None is linear, and a function is wrapped."""
    if kernel is None:
        return Linear()
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Function(kernel)
    raise ValueError(
        f"kernel={kernel!r} is not a kernel. Pass svm_qp.kernels.Linear(), Polynomial(degree, gamma, coef0), "
        "RBF(gamma), RationalQuadratic(alpha, length_scale), Precomputed() or a function."
    )
