"""Features and kernel values to 100 digits, from the textbook formulas.

Past LARGE rows, Gram matrices and their sums are in the long double of the platform, where that is enough.
"""

import decimal
import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

DIGITS = decimal.Context(prec=100)
LARGE = 100


def exact(values):
    """Floats as Decimals, with nothing lost."""
    return np.frompyfunc(decimal.Decimal, 1, 1)(np.asarray(values, dtype=float))


def _extended(values):
    return np.asarray(values, dtype=np.longdouble)


def _from_extended(values):
    head = values.astype(float)
    return exact(head) + exact(values - head)


def monomials(kernel, points):
    """The polynomial's feature map, by the multinomial theorem."""
    factors = exact(points) * exact(kernel.gamma).sqrt()
    if kernel.coef0:
        factors = np.column_stack([np.full(len(points), exact(kernel.coef0).sqrt()), factors])
    columns = []
    for inputs in combinations_with_replacement(range(factors.shape[1]), kernel.degree):
        orderings = math.factorial(kernel.degree) // math.prod(map(math.factorial, Counter(inputs).values()))
        columns.append(factors[:, inputs].prod(axis=1) * exact(orderings).sqrt())
    return np.column_stack(columns)


def kernel_sums(problem, columns, coefficients):
    """Σ coefficients·k(x, those columns' rows) for every row x. `coefficients` are Decimals, a column per sum."""
    head = coefficients.astype(float)
    if len(problem.y) <= LARGE or _cancels_too_far(problem, columns, head):
        return _gram(problem, columns, exact) @ coefficients
    extended = _extended(head) + (coefficients - exact(head)).astype(float)
    return _from_extended(_gram(problem, columns, _extended) @ extended)


def _cancels_too_far(problem, columns, coefficients):
    sizes = np.abs(_gram(problem, columns, np.asarray)) @ np.abs(coefficients)
    return sizes.max() * np.finfo(np.longdouble).eps > 1e-9


def _gram(problem, columns, number):
    kernel, name = problem.kernel, problem.kernel_name
    if name == "precomputed":  # the rounded values are the problem, here and for a function
        return number(problem.points[:, columns])
    if name == "function":
        return number(kernel(problem.points, problem.points[columns]))
    points = number(problem.points)
    if name == "linear":
        return points @ points[columns].T
    if name == "polynomial":
        return (number(kernel.gamma) * (points @ points[columns].T) + number(kernel.coef0)) ** kernel.degree
    squares = sum((feature[:, None] - feature[columns]) ** 2 for feature in points.T)
    if name == "rbf":
        with decimal.localcontext(prec=40):  # exp is slow, and its values are at most 1
            return np.exp(-number(kernel.gamma) * squares)
    base = 1 + squares / (2 * number(kernel.alpha) * number(kernel.length_scale) ** 2)
    return np.sqrt(base) ** -round(2 * kernel.alpha)
