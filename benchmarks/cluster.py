"""A linear fit on data that is larger than the workers' memory, on a local Dask cluster.

    python -m benchmarks.cluster [--rows 5e6 50e6] [--scratch FOLDER]

The data is written to the scratch folder, 168 bytes a row, and removed afterwards. Linux only.
"""

import argparse
import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from sklearn.linear_model import SGDClassifier

import svm_qp
from benchmarks import tables
from benchmarks.timing import peak_bytes, reset_peak

FEATURES = 20
CHUNK_ROWS = 500_000
WORKER_MEMORY = "2GB"
C = 1.0


def write(folder: Path, rows: int) -> list[int]:
    """Two overlapping Gaussian classes, with about 16% of the rows misclassified. Gives the chunks' sizes."""
    sizes = [min(CHUNK_ROWS, rows - start) for start in range(0, rows, CHUNK_ROWS)]
    for i, size in enumerate(sizes):
        rng = np.random.default_rng(i)
        y = np.where(rng.random(size) < 0.4, 1, -1)
        X = rng.standard_normal((size, FEATURES))
        X += y[:, None] / np.sqrt(FEATURES)
        np.save(folder / f"X{i}.npy", X)
        np.save(folder / f"y{i}.npy", y)
    return sizes


def read(folder: Path, name: str, block_id: tuple[int, ...]) -> np.ndarray:
    """One chunk. Each read adds a byte to a log, so that passes are counted without asking the library."""
    with open(folder / f"{name}.log", "a") as log:
        log.write(".")
    return np.load(folder / f"{name}{block_id[0]}.npy")


def collections(folder: Path, sizes: list[int]) -> tuple[Any, Any]:
    X = da.map_blocks(partial(read, folder, "X"), chunks=(tuple(sizes), (FEATURES,)), meta=np.empty((0, 0)), name="X")
    return X, da.map_blocks(partial(read, folder, "y"), chunks=(tuple(sizes),), meta=np.empty(0, int), name="y")


class CountingClient(Client):
    """Adds up the size of every result that it fetches."""

    received = 0

    def gather(self, *arguments: Any, **options: Any) -> Any:
        values = super().gather(*arguments, **options)
        buffers: list[pickle.PickleBuffer] = []
        self.received += len(pickle.dumps(values, protocol=5, buffer_callback=buffers.append))
        self.received += sum(buffer.raw().nbytes for buffer in buffers)
        return values


@contextmanager
def local_client(workers: int, folder: Path) -> Iterator[CountingClient]:
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=WORKER_MEMORY,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(folder),
        ) as cluster,
        CountingClient(cluster) as client,
    ):
        yield client


def warm_up() -> None:
    """Load the modules and the compiled code, which is a cost per process and not per fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, FEATURES))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    svm_qp.fit(da.from_array(X, chunks=(10_000, -1)), y)
    SGDClassifier().partial_fit(X, y, classes=[False, True])


def processor_seconds(client: Client) -> np.ndarray:
    """Used so far by all workers, and by the client."""
    return np.array([sum(client.run(time.process_time).values()), time.process_time()])


def fit_exactly(folder: Path, sizes: list[int], client: CountingClient) -> tuple[svm_qp.Solution, float]:
    """Print a row of costs."""
    (folder / "X.log").write_text("")
    reset_peak()
    busy = processor_seconds(client)
    client.received, start = 0, time.perf_counter()
    solution = svm_qp.fit(*collections(folder, sizes), C=C)
    seconds, received = time.perf_counter() - start, client.received
    times = map(tables.seconds, (seconds, *(processor_seconds(client) - busy)))
    peaks = client.run(peak_bytes)
    memory = map(tables.megabytes, (received, peak_bytes(), max(peaks.values())))
    passes = tables.figure((folder / "X.log").stat().st_size / len(sizes))
    gap = tables.gap(abs(solution.certificate.gap))
    tables.row(f"{sum(sizes):,}", len(peaks), *times, passes, *memory, gap)
    return solution, seconds


def fit_by_sgd(X: Any, y: Any, **settings: Any) -> Iterator[tuple[SGDClassifier, float]]:
    """The same objective, divided by C·rows. Gives the model and the time so far after each epoch."""
    from dask_ml.wrappers import Incremental

    model = Incremental(SGDClassifier(alpha=1 / (C * len(y)), random_state=0, **settings), random_state=0)
    seconds = 0.0
    while True:
        start = time.perf_counter()
        model.partial_fit(X, y, classes=[-1, 1])
        seconds += time.perf_counter() - start
        yield model.estimator_, seconds


def compare(X: Any, y: Any, optimum: svm_qp.Solution, our_seconds: float) -> Iterator[tuple[Any, ...]]:
    """Each peer runs whole epochs until it has had about our time."""
    rows = f"{len(y):,}"
    yield rows, "svm_qp.fit", "", tables.seconds(our_seconds), tables.gap(abs(optimum.certificate.gap)), ""
    # The default step is 1/(alpha·t), which is far too long when alpha is this small. Averaging is SGD at its best.
    tuned = {"average": True, "learning_rate": "constant", "eta0": 1e-3}
    for name, settings in (("Incremental(SGDClassifier)", {}), ("the same, averaged, with step 0.001", tuned)):
        for epochs, (model, seconds) in enumerate(fit_by_sgd(X, y, **settings), 1):  # noqa: B007
            if seconds + seconds / epochs / 2 > our_seconds:
                break
        w, b = model.coef_[0], model.intercept_[0]
        objective = w @ w / 2 + C * float(da.maximum(0, 1 - y * (X.dot(w) + b)).sum())
        distance = np.linalg.norm(w - optimum.w) / np.linalg.norm(optimum.w)
        excess = objective / optimum.objective - 1
        yield rows, name, epochs, tables.seconds(seconds), tables.gap(excess), tables.gap(distance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--scratch", type=Path, help="a folder on disk with room for the data (default: temporary)")
    parser.add_argument("--no-peer", action="store_true", help="leave out the comparison with dask-ml")
    options = parser.parse_args()
    columns = ["rows", "workers", "time", "workers' CPU", "client's CPU", "passes", "sent to client"]
    columns += ["client peak", "worker peak", "gap"]
    note = f"{FEATURES} features from .npy files. Each worker has one thread and {WORKER_MEMORY}."
    tables.heading("Dask", columns, f"{note} The client's process also holds the scheduler.")
    comparison: list[tuple[Any, ...]] = []
    for rows in options.rows:
        with tempfile.TemporaryDirectory(prefix="svm_qp-", dir=options.scratch) as scratch:
            folder = Path(scratch)
            sizes = write(folder, rows)
            for workers in options.workers:
                with local_client(workers, folder) as client:
                    warm_up()
                    solution, seconds = fit_exactly(folder, sizes, client)
                    if workers == options.workers[-1] and not options.no_peer:
                        comparison += compare(*collections(folder, sizes), solution, seconds)
    if comparison:
        columns = ["rows", "method", "epochs", "time", "objective above optimum", "error in w"]
        tables.heading("Dask, against dask-ml", columns, f"On {options.workers[-1]} workers. Errors are relative.")
        for line in comparison:
            tables.row(*line)


if __name__ == "__main__":
    main()
