"""The nearest points of the two classes' convex hulls.

    minimise ½‖c − d‖²,   c = Σ₊βᵢxᵢ,   d = Σ₋βᵢxᵢ,   subject to   Σ₊βᵢ = Σ₋βᵢ = 1,   0 <= βᵢ <= μ

μ >= 1 gives the plain hulls. A smaller μ pulls each hull towards its class's mean, until overlapping ones part.

Why it equals dual: yᵀα = 0 says that both classes have the same Σα. Call it 1/ρ, and put β = ρα. For a fixed ρ the
dual's Σα is constant, Σαyx is (c − d)/ρ, and α <= C is β <= μ with μ = ρC. So w = (c − d)/ρ. The two sums'
multipliers say where each hull ends along c − d, and so give ρ and b. For plain hulls the plane bisects c and d.
"""

import cvxpy as cp
import numpy as np


def solve(X, y, mu):
    """w, b and the program's value, for rows X and labels y of ±1."""
    beta = cp.Variable(len(y))
    difference = X.T @ cp.multiply(y, beta)
    positive, negative = cp.sum(beta[y > 0]) == 1, cp.sum(beta[y < 0]) == 1
    cap = [beta <= mu] if mu < 1 else []  # from 1 up it is implied, and would only blur the multipliers
    problem = cp.Problem(cp.Minimize(cp.sum_squares(difference) / 2), [positive, negative, beta >= 0, *cap])
    problem.solve(solver=cp.CLARABEL)
    if beta.value is None or np.linalg.norm(difference.value) < 1e-4 * X.std():
        raise ValueError("mu must be at least 1/(rows of the smaller class), and small enough to part the hulls.")
    rho = -(positive.dual_value + negative.dual_value) / 2
    return difference.value / rho, (positive.dual_value - negative.dual_value) / (2 * rho), problem.value


if __name__ == "__main__":
    X = np.array([[1.0, 1.0], [0.0, 2.0], [0.0, 0.0], [3.0, 3.0], [4.0, 3.0], [3.0, 5.0]])
    y = np.array([-1, -1, -1, 1, 1, 1])
    w, b, value = solve(X, y, mu=1)
    print(f"w = {w.round(3) + 0}, b = {b:.3f}, value = {value:.3f}")
