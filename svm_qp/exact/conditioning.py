"""Changes of coordinates that leave the SVM as it is, and put its numbers where general solvers work."""

from dataclasses import dataclass

import numpy as np

from svm_qp.base.arrays import Array, Matrix, is_sparse, squared_norms


@dataclass(frozen=True, eq=False)
class Frame:
    """X' = (X − centre)·basis/scale, under which C becomes C·scale². One scale for all: more would change the SVM."""

    centre: Array
    basis: Array | None
    scale: float

    def rows(self, X: Matrix) -> Matrix:
        X = X if is_sparse(X) else X - self.centre
        return (X if self.basis is None else X @ self.basis) / self.scale

    def plane(self, w: Array, b: float) -> tuple[Array, float]:
        """A plane found in this frame, in the original coordinates."""
        w = (w if self.basis is None else self.basis @ w) / self.scale
        return w, float(b - w @ self.centre)


def natural_frame(X: Matrix) -> Frame:
    """Centred unless that would fill sparse rows, without unused directions, and with rows of length about 1."""
    count, width = X.shape
    centre = np.zeros(width) if is_sparse(X) else X.mean(axis=0)
    centred = X if is_sparse(X) else X - centre
    basis = None
    if width > count and not is_sparse(X):
        basis = np.linalg.qr(centred.T)[0]  # w lies in the span of the rows
    return Frame(centre, basis, float(np.sqrt(squared_norms(centred).mean())) or 1.0)
