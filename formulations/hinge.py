"""The soft margin as a loss plus a penalty, with no constraints.

    minimise ½‖w‖² + C·Σ max(0, 1 − yᵢ(w·xᵢ + b))

Why it equals soft_margin: there, ξᵢ must be at least 0 and at least 1 − yᵢ(w·xᵢ + b), and every unit of it costs C.
So at the optimum it is the larger of the two, which is the hinge loss.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, C):
    """w, b and the program's value, for rows X and labels y of ±1."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    losses = cp.pos(1 - cp.multiply(y, X @ w + b))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(losses)))
    problem.solve(solver=cp.CLARABEL)
    return w.value, b.value, problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [3.0, 2.5], [3.0, 3.0], [4.0, 3.0], [2.0, 1.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, C=2)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
