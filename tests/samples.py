"""Seeded data for tests."""

import numpy as np


def blobs(rows=80, features=4, seed=0, apart=1.0):
    """Two Gaussian classes, off the origin so that b is not 0. They are separable from about apart=4."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(rows) < 0.4, 1, -1)
    y[:2] = 1, -1
    return rng.normal(size=(rows, features)) + apart * y[:, None] / np.sqrt(features) + 1.0, y
