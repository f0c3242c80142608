"""Daily work: what SVC adds to fit, many classes, a grid search, and a path along C.

python -m benchmarks.selection --data FOLDER
"""

from functools import partial

import numpy as np
from sklearn import svm
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import GridSearchCV
from sklearnex.svm import SVC as IntelSVC

import svm_qp
from benchmarks import datasets, tables
from benchmarks.timing import Timing, fastest, timed, timed_warm
from svm_qp.kernels import RBF, Linear

PEERS = {"scikit-learn": svm.SVC, "intelex": IntelSVC}
SEARCHED = ("svmguide1:z", "spambase:z", "splice:z")
BINARY = (*SEARCHED, "gen_waves_30")
GRID_CS = np.logspace(-2, 3, 10)
GRID_GAMMAS = np.logspace(-1, 1, 5)  # times 1/features
PATH_CS = np.logspace(-2, 2, 20)
MULTICLASS = {
    "digits": partial(load_digits, return_X_y=True),
    "gen_5_classes": partial(make_classification, 3000, 30, n_informative=12, n_classes=5, random_state=0),
    "gen_8_classes": partial(make_classification, 10_000, 30, n_informative=12, n_classes=8, random_state=0),
}


def kernels_for(X):
    return {"linear": Linear(), "rbf": RBF(1 / X.shape[1])}


def overhead(options):
    tables.heading("SVC over fit", ["set", "shape", "kernel", "fit", "SVC", "added"], "C = 1, each at its defaults.")
    for name, X, y in datasets.chosen((*BINARY, "magic:z"), options):
        for kind, kernel in kernels_for(X).items():
            calls = partial(svm_qp.fit, X, y, kernel=kernel), partial(svm_qp.SVC(kernel=kind, gamma="auto").fit, X, y)
            turns = [[timed(call, budget=0.1) for call in calls] for _ in range(3)]  # in turn, so drift hits both
            bare, wrapped = map(fastest, zip(*turns, strict=True))
            added = f"{wrapped.seconds / bare.seconds - 1:+.0%}"
            tables.row(name, datasets.shape_of(X), kind, tables.seconds(bare), tables.seconds(wrapped), added)


def multiclass(options):
    columns = ["set", "shape", "step", "SVC", *PEERS, "speed-up", "same predictions"]
    tables.heading("Many classes", columns, "Default parameters. Prediction is on the training rows.")
    for name in filter(partial(datasets.wanted, options=options), MULTICLASS):
        X, y = MULTICLASS[name]()
        models = [svm_qp.SVC(), *(peer() for peer in PEERS.values())]
        fits = [timed_warm(partial(model.fit, X, y)) for model in models]
        predictions = [timed_warm(partial(model.predict, X)) for model in models]
        same = f"{np.mean(predictions[0].result == predictions[1].result):.2%}"
        for step, (ours, *peers), agreement in (("fit", fits, ""), ("predict", predictions, same)):
            times = map(tables.seconds, (ours, *peers))
            tables.row(name, datasets.shape_of(X), step, *times, tables.speedup(fastest(peers), ours), agreement)


def fastest_search(X, y, grid):
    """(name, timing) of the faster peer's search. A sample of the grid finds it, since a search takes long."""
    sample = {"C": grid["C"][1::4], "gamma": grid["gamma"][::2]}
    one_fold = [(np.arange(len(y) // 5, len(y)), np.arange(len(y) // 5))]
    trials = {}
    for name, peer in PEERS.items():
        GridSearchCV(peer(), {"C": [1, 2]}, n_jobs=-1).fit(X[:100], y[:100])  # starts the workers
        trials[name] = timed(partial(GridSearchCV(peer(), sample, cv=one_fold, n_jobs=-1, refit=False).fit, X, y), 1)
    name = min(trials, key=lambda name: trials[name].seconds)
    return name, timed(partial(GridSearchCV(PEERS[name](), grid, n_jobs=-1).fit, X, y), 1)


def search(options):
    columns = ["set", "SVCCV", "GridSearchCV", "faster peer", "speed-up", "best score", "peer's best score"]
    note = "10 values of C (0.01 to 1,000) × 5 of γ (0.1 to 10 over the features) × 5 folds, all with n_jobs=-1."
    tables.heading("Model selection", columns, note)
    for name, X, y in datasets.chosen(SEARCHED if options.data else ["gen_waves_30"], options):
        grid = {"C": GRID_CS, "gamma": GRID_GAMMAS / X.shape[1]}
        svm_qp.SVCCV(n_jobs=-1, progress=False).fit(X[:600], y[:600])  # starts the workers
        ours = timed(partial(svm_qp.SVCCV(**grid, n_jobs=-1, progress=False).fit, X, y), 1)
        peer, theirs = fastest_search(X, y, grid)
        scores = (f"{timing.result.best_score_:.4f}" for timing in (ours, theirs))
        tables.row(name, tables.seconds(ours), tables.seconds(theirs), peer, tables.speedup(theirs, ours), *scores)


def paths(options):
    columns = ["set", "kernel", "path", "cold fit at C = 100", "path in such fits", "20 cold fits"]
    tables.heading("A path along C", columns, "20 values of C from 0.01 to 100.")
    for name, X, y in datasets.chosen(BINARY, options):
        for kind, kernel in kernels_for(X).items():
            path = timed_warm(partial(svm_qp.path, X, y, PATH_CS, kernel=kernel, progress=False))
            cold = [timed(partial(svm_qp.fit, X, y, C=C, kernel=kernel, progress=False), 1) for C in PATH_CS]
            last = timed(partial(svm_qp.fit, X, y, C=PATH_CS[-1], kernel=kernel, progress=False))
            each = tables.seconds(Timing(sum(timing.seconds for timing in cold)))
            ratio = tables.figure(path.seconds / last.seconds)
            tables.row(name, kind, tables.seconds(path), tables.seconds(last), ratio, each)


TABLES = {"overhead": overhead, "multiclass": multiclass, "search": search, "path": paths}


def main():
    parser = datasets.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES, help="print just these")
    options = parser.parse_args()
    for name in options.tables:
        TABLES[name](options)


if __name__ == "__main__":
    main()
