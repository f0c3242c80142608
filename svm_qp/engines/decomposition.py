"""The kernel engine's search: SMO on working sets, steered by single-precision kernel values."""

import math
from dataclasses import dataclass

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.tiles import Tiles
from svm_qp.base.watch import Watch
from svm_qp.engines.smo import optimise_pairs
from svm_qp.exact.box import Box
from svm_qp.exact.cache import KernelCache

WORKING_SET = 512
WHOLE = 1000  # up to this many rows, the working set is all of them
INNER = 0.2
SHRINK = 0.7


@dataclass(frozen=True, eq=False)
class Search:
    """Where a search ended: multipliers, each row's y − Σβk (its vote for b), and how far the votes conflict."""

    beta: Array
    votes: Array
    b: float
    conflict: float


def _extremes(votes: Array, beta: Array, low: Array, high: Array) -> tuple[Array, Array]:
    return np.where(beta < high, votes, -np.inf), np.where(beta > low, votes, np.inf)


def _working_set(rising: Array, falling: Array, recent: Array) -> Array:
    """The worst violators on each side, and the rows that were left free last time."""
    if len(rising) <= WHOLE:
        return np.arange(len(rising))
    chosen = np.zeros(len(rising), bool)
    chosen[recent] = True
    half = (WORKING_SET - len(recent)) // 2
    for badness in (-rising, falling):
        badness[chosen] = np.inf
        rows = np.argpartition(badness, half)[:half]
        chosen[rows[badness[rows] < np.inf]] = True
    return np.flatnonzero(chosen)


def bounds(box: Box, beta: Array, votes: Array, b: float) -> tuple[float, float]:
    """The primal and dual values."""
    y = box.y
    half_length, errors = float(beta @ (y - votes)) / 2, votes - b
    dual = float(beta @ y) - half_length
    if np.isfinite(box.high - box.low).all():
        return half_length + float(errors @ np.where(errors > 0, box.high, box.low)), dual
    reach = 1 - float((y * errors).max())
    return (half_length / min(reach, 1) ** 2 if reach > 0 else math.inf), dual


def _intercept(votes: Array, free: Array, top: float, bottom: float) -> float:
    return float(votes[free].mean()) if free.any() else (top + bottom) / 2


def search(
    tiles: Tiles, members: Array, box: Box, beta: Array, goal: float, gap: float, budget: float, watch: Watch
) -> Search:
    """Improve β until votes conflict by under `goal`, or the relative gap is under `gap`, or progress ends."""
    dtype = np.float32 if tiles.fits_single else np.float64
    beta, votes, everyone = beta.copy(), box.y.copy(), np.arange(len(beta))
    asleep, progressing = [(everyone, np.zeros(len(beta)))], True
    while True:
        for rows, then in asleep:  # their votes date from the multipliers of that time
            moved = np.flatnonzero(beta != then)
            votes[rows] -= tiles.times(members[rows], members[moved], (beta - then)[moved], dtype)
        rising, falling = _extremes(votes, beta, box.low, box.high)
        top, bottom = float(rising.max()), float(falling.min())
        b = _intercept(votes, (beta > box.low) & (beta < box.high), top, bottom)
        primal, dual = bounds(box, beta, votes, b)
        watch.record(primal, dual)
        done = top - bottom <= 2 * goal or primal - dual <= gap * dual
        if done or not (progressing and tiles.fits_single) or watch.expired():
            return Search(beta, votes, b, top - bottom)
        asleep, progressing = _descend(tiles, members, box, beta, votes, goal, gap, budget, watch)


def _descend(
    tiles: Tiles,
    members: Array,
    box: Box,
    all_beta: Array,
    all_votes: Array,
    goal: float,
    gap: float,
    budget: float,
    watch: Watch,
) -> tuple[list[tuple[Array, Array]], bool]:
    """Work on a shrinking set of rows, in place. Gives the rows put to sleep, and whether the goal was met."""
    active = np.arange(len(members))
    asleep: list[tuple[Array, Array]] = []
    beta, votes, low, high = all_beta.copy(), all_votes.copy(), box.low, box.high
    cache = KernelCache(tiles, members, np.float32, budget)
    visited, recent = np.zeros(len(active), bool), np.empty(0, np.intp)
    best, waited, met = math.inf, 0, False
    while waited < PATIENCE + 8 * len(active) // WORKING_SET and not watch.expired():
        rising, falling = _extremes(votes, beta, low, high)
        top, bottom = float(rising.max()), float(falling.min())
        best, waited = (top - bottom, 0) if top - bottom < 0.7 * best else (best, waited + 1)
        all_beta[active], all_votes[active] = beta, votes
        b = _intercept(votes, (beta > low) & (beta < high), top, bottom)
        if not asleep and (gap or waited % 4 == 0):
            primal, dual = bounds(box, beta, votes, b)
            watch.record(primal, dual)
        errors = votes - b
        met = top - bottom <= goal or (gap > 0 and _slackness(errors, beta, low, high) <= 0.8 * gap * dual)
        if met or not math.isfinite(top - bottom):
            break
        awake = np.flatnonzero((rising >= bottom - GUARD * (top - bottom)) | (falling <= top + GUARD * (top - bottom)))
        if len(active) > WHOLE and len(awake) < SHRINK * len(active):
            asleep.append((np.delete(active, awake), all_beta.copy()))
            recent = np.flatnonzero(np.isin(awake, recent))
            active, beta, votes, low, high, visited, rising, falling = (
                values[awake] for values in (active, beta, votes, low, high, visited, rising, falling)
            )
            cache = cache.narrowed(awake)
        rows = _working_set(rising, falling, recent)
        after = beta[rows]
        whole = len(rows) == len(active)
        if whole or tiles.depth > DEAR:
            cache.keep(rows)
        inner = goal / 2 if whole and not gap else max(goal / 2, INNER * (top - bottom))
        scratch = np.empty((3, len(rows)), np.float32)
        local = errors[rows].astype(np.float32)
        optimise_pairs(cache.block(rows, rows), local, after, low[rows], high[rows], inner, 20 * len(rows), scratch)
        moved = after != beta[rows]
        changed = rows[moved]
        if tiles.depth > WORTH or len(active) < NEARBY:
            cache.keep(changed[visited[changed]])  # most rows move once, to a bound, and are not worth storing
        votes -= cache.times(changed, (after - beta[rows])[moved])
        beta[rows], visited[changed] = after, True
        recent = rows[(after > low[rows]) & (after < high[rows])]
        if len(recent) > WORKING_SET // 2:
            recent = np.random.default_rng(waited).permutation(recent)[: WORKING_SET // 2]
    all_beta[active], all_votes[active] = beta, votes
    return asleep, met and bool(asleep)


def _slackness(errors: Array, beta: Array, low: Array, high: Array) -> float:
    """The duality gap that these rows account for."""
    return float(errors @ (np.where(errors > 0, high, low) - beta)) if np.isfinite(high - low).all() else math.inf


PATIENCE = 25
GUARD = 0.0
DEAR = 256
WORTH = 100
NEARBY = 2500
