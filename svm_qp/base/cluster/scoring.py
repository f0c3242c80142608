"""Prediction on a Dask collection: lazy, and chunk by chunk."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.cluster.columns import Column, as_array


def lazy_scores(score: Callable[[Any, int], Array], X: Any) -> Any:
    """score(chunk, its first row) for each chunk, as one Dask array."""
    sizes = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * X.npartitions
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    return as_array(partial(_score_chunk, score), Column.of(X), starts, sizes=sizes, like=np.empty(0))


def _score_chunk(score: Callable[[Any, int], Array], part: Any, start: float) -> Array:
    if not part.shape[0]:
        return np.empty(0)
    if not math.isnan(start):
        return score(part, int(start))
    try:
        return score(part, 0)
    except ValueError as error:  # the rows before this chunk have not been counted
        raise ValueError(f"{error} Rows are numbered within their chunk here.") from None
