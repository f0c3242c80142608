"""A margin that rows may enter, at a price of C per unit of slack.

    minimise ½‖w‖² + C·Σξᵢ   subject to   yᵢ(w·xᵢ + b) >= 1 − ξᵢ,   ξᵢ >= 0

Why it equals hard_margin for a large C: the margin constraint's multiplier αᵢ is what row i would pay for a unit of
slack. On separable classes, once C is above every αᵢ of the hard margin, no row buys any.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, C):
    """w, b and the program's value, for rows X and labels y of ±1."""
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))
    problem = cp.Problem(objective, [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0])
    problem.solve(solver=cp.CLARABEL)
    return w.value, b.value, problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [3.0, 2.5], [3.0, 3.0], [4.0, 3.0], [2.0, 1.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, C=2)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
