"""The compiled loops of the Newton method.

Multipliers are signed, β = α·y, and lie in [low, high]. A row's error is y − f(x). Its side is −1 where β is at
low, +1 where it is at high, and 0 where it is free.
"""

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.compiled import compiled


@compiled
def advance(
    anchor: Array,
    stiffness: Array,
    low: Array,
    high: Array,
    error: Array,
    move: Array,
    slope: float,
    curvature: float,
    noise: float,
    side: Array,
    beta: Array,
    base: Array,
    implied: Array,
) -> tuple[float, int, float, float]:
    """Take the best step along a direction that raises f by `move`, updating the rows' arrays.

    The function's derivative is slope + t·curvature − Σ move·clip(anchor + stiffness·(error − t·move)): piecewise
    linear and increasing. Gives t, how many rows the full step would have put on another side, the decrease that
    the step promised, and the penalty on the `implied` (clipped) multipliers.

    `beta` moves towards `base`, the multipliers of the full step, and `base` becomes those that the next starts from.
    """
    wrong = 0
    for i in range(len(side)):
        value = anchor[i] + stiffness[i] * (error[i] - move[i])
        play = stiffness[i] * noise
        bottom, top = low[i], high[i]
        under = (side[i] >= 0) & (value < (top if side[i] else bottom) - play)
        over = (side[i] <= 0) & (value > (bottom if side[i] else top) + play)
        wrong += (under | over) & (bottom < top)
    t, start = 1.0, 0.0
    if wrong:
        left, right, t = 0.0, -1.0, 0.0
        for attempt in range(100):
            first, second = slope + t * curvature, curvature
            for i in range(len(side)):
                value = anchor[i] + stiffness[i] * (error[i] - t * move[i])
                inside = (value > low[i]) & (value < high[i])
                value = value if value > low[i] else low[i]
                first -= move[i] * (value if value < high[i] else high[i])
                second += stiffness[i] * move[i] * move[i] * inside
            if attempt == 0:
                start = first
            if start >= 0 or abs(first) <= -1e-3 * start:
                break
            if first < 0:
                left = t
            else:
                right = t
            guess = t - first / second if attempt else 1.0
            if right < 0:
                t = guess if guess < 1e3 * t + 2 else 1e3 * t
            elif right - left <= 1e-14 * right:
                break
            else:
                t = guess if left < guess < right else (left + right) / 2 if left > 0 else right / 16
    gain = 0.0
    for i in range(len(side)):
        error[i] -= t * move[i]
        beta[i] = beta[i] + t * (base[i] - beta[i]) if wrong else base[i]
        value = anchor[i] + stiffness[i] * error[i]
        value = value if value > low[i] else low[i]
        implied[i] = value = value if value < high[i] else high[i]
        gain += (value - anchor[i]) ** 2 / stiffness[i]
        side[i] = np.int8(value >= high[i]) if value > low[i] else np.int8(-1)
        base[i] = value if side[i] else beta[i]
    return t, wrong, -start / 2, gain


@compiled
def measure(
    beta: Array, low: Array, high: Array, error: Array, ease: Array, side: Array
) -> tuple[float, float, float, float, float, float]:
    """Set `side` from β, and give the worst KKT violation, Σ|β|, Σβ, the hinge loss, the largest |β|/ease, and
    the room that the rows on the margin have to their upper bound."""
    violation = mass = total = loss = force = room = 0.0
    for i in range(len(beta)):
        value, miss = beta[i], error[i]
        side[i] = -1 if value <= low[i] else 1 if value >= high[i] else 0
        bound = high[i] if miss > 0 else low[i]
        if value != bound and abs(miss) > violation:
            violation = abs(miss)
        if miss != 0:
            loss += miss * bound
        if side[i] == 0 or abs(miss) < 1e-11:
            room += high[i] - low[i] - abs(value)
        if abs(value) > force * ease[i]:
            force = abs(value) / ease[i]
        mass += abs(value)
        total += value
    return violation, mass, total, loss, force, room


@compiled
def add_outer_products(values: Array, columns: Array, starts: Array, factors: Array, total: Array) -> None:
    """Add Σ factor·zzᵀ, z = [x; 1], over the rows of a sorted CSR matrix to the upper triangle of `total`."""
    last = np.uintp(len(total) - 1)  # indices are unsigned, which spares the test for a negative one
    for i in range(len(factors)):
        stop = np.uintp(starts[i + 1])
        for k in range(np.uintp(starts[i]), stop):
            line, factor = columns[k], factors[i] * values[k]
            for j in range(k, stop):
                total[line, columns[j]] += factor * values[j]
            total[line, last] += factor
        total[last, last] += factors[i]
