"""The widest margin, with the functional margin fixed at 1.

    minimise ½‖w‖²   subject to   yᵢ(w·xᵢ + b) >= 1

Why it equals max_margin: w and b can be multiplied by any positive number without moving the plane. Choose the one
that gives the nearest row yᵢ(w·xᵢ + b) = 1. That row is then 1/‖w‖ from the plane, so a short w is a wide margin.
"""

import cvxpy as cp
import numpy as np


def solve(X, y):
    """w, b and the program's value, for rows X and labels y of ±1."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [cp.multiply(y, X @ w + b) >= 1])
    problem.solve(solver=cp.CLARABEL)
    if w.value is None:
        raise ValueError("The classes overlap. Use soft_margin.")
    return w.value, b.value, problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [0.0, 0.0], [3.0, 3.0], [4.0, 3.0], [3.0, 5.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
