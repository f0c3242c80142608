"""The soft margin in the standard form that quadratic programming solvers take.

    minimise ½zᵀPz + qᵀz   subject to   Gz <= h,   over z = [w; b; ξ]

    P = diag(I, 0, 0)    q = [0; 0; C·1]    G = [−YX  −y  −I]    h = [−1]
                                                [  0   0  −I]        [ 0]

Why it equals soft_margin: multiply out. P picks ‖w‖², q picks C·Σξ, and the two blocks of G are the two constraints,
turned round to read <=.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, C):
    """w, b and the program's value, for rows X and labels y of ±1."""
    n, d = X.shape
    P = np.diag(np.r_[np.ones(d), np.zeros(1 + n)])
    q = np.r_[np.zeros(d + 1), np.full(n, C)]
    G = np.block([[-y[:, None] * X, -y[:, None], -np.eye(n)], [np.zeros((n, d + 1)), -np.eye(n)]])
    h = np.r_[-np.ones(n), np.zeros(n)]
    z = cp.Variable(d + 1 + n)
    problem = cp.Problem(cp.Minimize(cp.quad_form(z, P) / 2 + q @ z), [G @ z <= h])
    problem.solve(solver=cp.CLARABEL)
    return z.value[:d], z.value[d], problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [3.0, 2.5], [3.0, 3.0], [4.0, 3.0], [2.0, 1.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, C=2)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
