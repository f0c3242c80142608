"""Draws overview.png, the README's figure: python docs/figures/draw.py"""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_moons

import svm_qp
from svm_qp import plot

X, y = make_blobs(44, centers=[(0, 0), (3.6, 1.6)], cluster_std=1.25, random_state=3)
linear = svm_qp.solve("soft_margin", X, y, C=0.25)
hulls = svm_qp.solve("convex_hull", X, y, mu=2 * linear.C / linear.alpha.sum())
moons, labels = make_moons(70, noise=0.22, random_state=0)
curved = svm_qp.fit(moons, labels, C=3, kernel=svm_qp.kernels.RBF(gamma=1))

figure = Figure(figsize=(11, 8.4), layout="constrained")
(primal, geometry), (kernel, proof) = figure.subplots(2, 2)
plot.boundary(linear, X, ax=primal).set_title("The soft margin")
plot.hulls(hulls, X, ax=geometry).set_title("The same answer, from the reduced hulls")
plot.boundary(curved, moons, ax=kernel).set_title("A Gaussian kernel")
plot.kkt(curved, ax=proof).set_title("Its proof: every row meets its KKT condition")
figure.savefig(Path(__file__).with_name("overview.png"), dpi=110)
