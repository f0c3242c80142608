"""The widest margin, stated directly.

    maximise r   subject to   yᵢ(u·xᵢ + b₀) >= r,   ‖u‖ = 1

With ‖u‖ = 1, u·x + b₀ is a signed distance, so r is the distance from the plane to the nearest row. A sphere is not
convex, so the program has ‖u‖ <= 1. That changes nothing while r > 0: a shorter u could be stretched, and r with it.

Why it equals hard_margin: divide the constraint by r, and call u/r w and b₀/r b. Then yᵢ(w·xᵢ + b) >= 1 and
r = 1/‖w‖, so the largest r is the smallest ‖w‖.
"""

import cvxpy as cp
import numpy as np


def solve(X, y):
    """w, b and the program's value, for rows X and labels y of ±1."""
    u, b0, r = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable()
    problem = cp.Problem(cp.Maximize(r), [cp.multiply(y, X @ u + b0) >= r, cp.norm(u) <= 1])
    problem.solve(solver=cp.CLARABEL)
    if np.linalg.norm(u.value) < 0.999:  # the solver says "optimal" here too, with u = 0 and r = 0
        raise ValueError("The classes overlap. Use soft_margin.")
    return u.value / r.value, b0.value / r.value, problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [0.0, 0.0], [3.0, 3.0], [4.0, 3.0], [3.0, 5.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
