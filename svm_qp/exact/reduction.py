"""Row reduction: an exact answer on all rows from a small problem.

Rows of one class on the same side of the margin act as their weighted centroid does. By convexity the merged
problem is a lower bound, and it is the same problem once no group has a row on the wrong side of the margin.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svm_qp.answer.judge import Claim, column_sizes, plane_noise
from svm_qp.base.arrays import Array
from svm_qp.base.rows import Block, Rows, is_free, join_blocks, upper_bounds
from svm_qp.exact.groups import centroids, density

ROUNDS = 80


@dataclass(frozen=True, eq=False)
class Reduced:
    """A small problem that stands for all rows, with the guess to start it from."""

    block: Block
    guess: Claim  # its α, one per group, may be None


class Round(NamedTuple):
    """A small problem's answer, judged on all rows."""

    claim: Claim  # α has one entry per group
    misplaced: int  # rows on the wrong side of their group; 0 makes the claim exact
    loss: float  # Σ weight·ξ over all rows
    spread: Callable[[Array], Any]  # shares one multiplier per group among the rows


class _Split(NamedTuple):
    groups: Block | None  # None where they stay as they were
    parents: Array | None
    misplaced: int
    loss: float


def reduce_rows(
    rows: Rows, C: float, guess: Claim, keep: int, solve: Callable[[Reduced], Claim], slack: float = 0.0
) -> Iterator[Round]:
    """Solve ever finer merged problems until one is exact. The caller may stop sooner.

    `keep` rows nearest the guess's margin stay single. A row may be on the wrong side by `slack`, or by rounding.
    """
    quotas = [int(keep * size / rows.count) + 4 for size in rows.sizes]
    hints = [None] * len(quotas) if guess.alpha is None else rows.split(guess.alpha)
    members, firsts = rows.sweep(partial(_first_groups, w=guess.w, b=guess.b, C=C), hints, quotas)
    groups = [block for block, _ in firsts]
    alpha = None if guess.alpha is None else np.concatenate([sums for _, sums in firsts])
    for _ in range(ROUNDS):
        small = join_blocks(groups)
        guess = solve(Reduced(small, Claim(alpha, guess.b, guess.w)))
        cuts = np.cumsum([len(block.y) for block in groups])[:-1]
        densities = np.split(density(guess.alpha, small.weights, C), cuts)
        spread = partial(_spread, rows, members, small.weights, cuts, C)
        refine = partial(_split_groups, w=guess.w, b=guess.b, C=C, slack=slack, brief=np.isfinite(rows.room))
        members, splits = rows.sweep(refine, members, densities, quotas)
        misplaced = sum(split.misplaced for split in splits)
        yield Round(guess, misplaced, sum(split.loss for split in splits), spread)
        if not misplaced:
            return
        groups = [_renewed(old, split) for old, split in zip(groups, splits, strict=True)]
        inherited = [
            d if split.groups is None else d[split.parents] for d, split in zip(densities, splits, strict=True)
        ]
        alpha = np.concatenate([d * block.weights for d, block in zip(inherited, groups, strict=True)])


def _new_groups(parents: Array) -> Array:
    """Those that are only a part of their parent."""
    return np.flatnonzero(np.bincount(parents)[parents] > 1)


def _renewed(old: Block, split: _Split) -> Block:
    if split.groups is None or split.parents is None:
        return old
    if len(split.groups.y) == len(split.parents):
        return split.groups
    places = split.parents.copy()
    places[_new_groups(split.parents)] = len(old.y) + np.arange(len(split.groups.y))
    return join_blocks([old, split.groups]).take(places)


class _Members(NamedTuple):
    """The group and the weight of each row in a block."""

    labels: Array
    weights: Array


def _spread(rows: Rows, members: list, totals: Array, cuts: Array, C: float, alpha: Array) -> Any:
    return rows.join(rows.derive(_share, members, np.split(density(alpha, totals, C), cuts)))


def _share(members: _Members, densities: Array) -> Array:
    return densities[members.labels] * members.weights


def _shortfall(block: Block, w: Array, b: float) -> Array:
    values = block.X @ w
    values += b
    values *= block.y
    return np.subtract(1, values, out=values)


def _regrouped(block: Block, keys: Array, key_count: int, distance: Array, quota: int) -> tuple[_Members, Block]:
    """Group by key, but leave the nearest rows single. Rows tied on the margin beyond the quota stay merged."""
    near = np.argpartition(distance, quota)[:quota] if quota < len(distance) else np.arange(len(distance))
    near = near[distance[near] < np.inf]
    keys[near] = np.arange(key_count, key_count + len(near))
    used = np.zeros(key_count + len(near), bool)
    used[keys] = True
    labels = (np.cumsum(used, dtype=np.int32) - 1)[keys]
    return _Members(labels, block.weights), centroids(block, labels, int(used.sum()))


def _first_groups(
    block: Block, alpha: Array | None, quota: int, *, w: Array, b: float, C: float
) -> tuple[_Members, tuple[Block, Array | None]]:
    """Groups by class and side. Where the guess has an α, that settles the side of the rows tied on the margin."""
    shortfall = _shortfall(block, w, b)
    keys = (block.y > 0) * 2 + (shortfall > 0 if alpha is None else alpha > 0)
    distance = np.abs(shortfall, out=shortfall)
    distance[block.weights == 0] = np.inf
    if alpha is not None:
        distance[is_free(alpha, upper_bounds(C, block.weights))] = -1
    members, groups = _regrouped(block, keys, 4, distance, quota)
    return members, (groups, None if alpha is None else np.bincount(members.labels, alpha, len(groups.y)))


def _split_groups(
    block: Block,
    members: _Members,
    densities: Array,
    quota: int,
    *,
    w: Array,
    b: float,
    C: float,
    slack: float,
    brief: bool,
) -> tuple[_Members, _Split]:
    shortfall, labels = _shortfall(block, w, b), members.labels
    loss = float(np.maximum(shortfall, 0) @ np.ascontiguousarray(block.weights))
    slack += 64 * plane_noise(column_sizes(block.X), w, b)
    merged = np.bincount(labels, minlength=len(densities)) > 1
    ceiling = np.where(merged & (densities < C), slack, np.inf)
    floor = np.where(merged & (densities > 0), -slack, -np.inf)
    wrong = np.flatnonzero((shortfall > ceiling[labels]) | (shortfall < floor[labels]))
    wrong = wrong[block.weights[wrong] > 0]
    if not len(wrong):
        return members, _Split(None, None, 0, loss)
    straddles = np.zeros(len(densities), bool)
    straddles[labels[wrong]] = True
    keys = 2 * labels.astype(np.intp) + (straddles[labels] & (shortfall > 0))
    distance = np.where(merged[labels] & (block.weights > 0), np.abs(shortfall), np.inf)
    distance[wrong] *= 1e-3
    members, groups = _regrouped(block, keys, 2 * len(densities), distance, min(quota, 2 * len(wrong) + quota // 8))
    parents = np.empty(len(groups.y), np.intp)
    parents[members.labels] = labels
    if brief:  # the summary crosses a network, so leave out the groups that were sent before
        groups = groups.take(_new_groups(parents))
    return members, _Split(groups, parents, len(wrong), loss)


def thinned(rows: Rows, stride: int) -> Rows:
    """An evenly spaced sample, reweighted. A class is thinned less where it would otherwise run short."""
    floor = 4 * (rows.width + 8) / rows.count
    return rows.transformed(partial(_thin, stride=stride, floor=floor), [size // stride + 1 for size in rows.sizes])


def _thin(block: Block, *, stride: int, floor: float) -> Block:
    chosen, factors = [], []
    for label in (-1, 1):
        rows = np.flatnonzero((block.y == label) & (block.weights > 0))
        picked = rows[:: int(np.clip(len(rows) / (floor * len(block.y) + 1), 1, stride))]
        chosen.append(picked)
        factors.append(np.full(len(picked), len(rows) / max(1, len(picked))))
    sample = block.take(np.concatenate(chosen))
    return sample._replace(weights=sample.weights * np.concatenate(factors))
