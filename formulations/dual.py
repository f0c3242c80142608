"""The Lagrange dual: one multiplier per row, in a box.

    minimise ½αᵀYKYα − Σαᵢ   subject to   yᵀα = 0,   0 <= αᵢ <= C        (Y = diag(y), K = XXᵀ)

Why it equals soft_margin: price its margin constraints by α and ξ >= 0 by γ. The Lagrangian has a minimum only where
its derivatives vanish: w = Σαᵢyᵢxᵢ, yᵀα = 0 and α + γ = C. What is left is minus the objective above. The primal is
a feasible convex quadratic program, so the two optima meet, and this value is minus the primal's.

The rows appear only in K, so any kernel can take its place. b returns as the multiplier of yᵀα = 0.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, C):
    """w, b and the program's value, for rows X and labels y of ±1."""
    alpha, Z = cp.Variable(len(y)), y[:, None] * X
    balance = y @ alpha == 0
    objective = cp.Minimize(cp.sum_squares(Z.T @ alpha) / 2 - cp.sum(alpha))  # αᵀYKYα = ‖Zᵀα‖²
    problem = cp.Problem(objective, [balance, alpha >= 0, alpha <= C])
    problem.solve(solver=cp.CLARABEL)
    return Z.T @ alpha.value, balance.dual_value, problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [3.0, 2.5], [3.0, 3.0], [4.0, 3.0], [2.0, 1.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, C=2)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
