"""The dual in the standard form that quadratic programming solvers take.

    minimise ½αᵀPα + qᵀα   subject to   Gα <= h

    P = YKY    q = −1    G = [yᵀ; −yᵀ; −I; I]    h = [0; 0; 0; C·1]

Why it equals dual: yᵀα <= 0 and −yᵀα <= 0 together are the equality, and the two identities are the box. Either of
the first two multipliers can be anything, but their difference is b.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, C):
    """w, b and the program's value, for rows X and labels y of ±1."""
    n, Z = len(y), y[:, None] * X
    P, q = Z @ Z.T, -np.ones(n)
    G = np.vstack([y, -y, -np.eye(n), np.eye(n)])
    h = np.r_[np.zeros(2 + n), np.full(n, C)]
    alpha = cp.Variable(n)
    inequalities = G @ alpha <= h
    # P is a Gram matrix, but rounding can make it fail cvxpy's check for being semidefinite.
    problem = cp.Problem(cp.Minimize(cp.quad_form(alpha, cp.psd_wrap(P)) / 2 + q @ alpha), [inequalities])
    problem.solve(solver=cp.CLARABEL)
    return Z.T @ alpha.value, inequalities.dual_value[0] - inequalities.dual_value[1], problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [3.0, 2.5], [3.0, 3.0], [4.0, 3.0], [2.0, 1.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, C=2)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
