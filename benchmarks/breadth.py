"""Every public call and command: dense and sparse, linear and kernel, on tiny, usual and ten times the usual rows.

The data is generated, from a seed that no other benchmark uses. In brackets is the speed-up over the fastest peer,
which is stopped at twice our time. "Growth" is the last time over the one before, and "memory" is the peak that the
largest finished call added. `--only` takes the starts of calls' names, such as `fit`, `plot` or `"solve dual"`.
"""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets, tables
from benchmarks.calls import GROUPS, Case, Job
from benchmarks.timing import Timing, fastest, weighed_apart

SEED = 7
TINY = 100
LINEAR = {"kernel": "linear"}
KINDS = {  # generator, columns, usual rows, kernel
    "dense-linear": (datasets.correlated, 25, 5000, LINEAR),
    "sparse-linear": (datasets.text, 400, 2000, LINEAR),
    "dense-kernel": (datasets.waves, 6, 400, {"kernel": "rbf", "gamma": 0.2}),
    "sparse-kernel": (datasets.text, 400, 400, {"kernel": "rbf", "gamma": 1.0}),
}
LINEAR_GROWTH, KERNEL_GROWTH = 15, 150  # allowed for ten times the rows: a kernel has 100 times the values


class Measure(NamedTuple):
    ours: Timing
    peer: str = ""
    theirs: Timing | None = None

    @property
    def lost(self) -> bool:
        return self.theirs is not None and self.theirs.finished and self.theirs.seconds < self.ours.seconds

    def __str__(self) -> str:
        speedup = tables.speedup(self.theirs, self.ours) if self.theirs else ""
        return tables.seconds(self.ours) + (f" ({speedup})" if speedup else "")


PATIENCE = 0.3  # a peer's first run also loads its code, and must not be stopped for that


def measure(job: Job, limit: float) -> Measure:
    ours = weighed_apart(job.call, limit)
    limit, rivals = min(limit, max(PATIENCE, 2 * ours.seconds)), []
    for name, call in job.rivals:
        rivals.append((name, timing := weighed_apart(call, limit)))
        limit = min(limit, max(PATIENCE, timing.seconds))
    if not rivals:
        return Measure(ours)
    best = fastest(timing for _, timing in rivals)
    return Measure(ours, next(name for name, timing in rivals if timing is best), best)


def measure_kind(kind: str, options: Namespace) -> dict[str, list[Measure]]:
    """Each call's measure at each size. One that was stopped is not tried on more rows."""
    generate, columns, usual, kernel = KINDS[kind]
    measures: dict[str, list[Measure]] = {}
    for rows in (TINY, usual, 10 * usual):
        with tempfile.TemporaryDirectory() as folder:
            case = Case(*generate(rows, columns, SEED), kernel, Path(folder))
            for job in (job for group in options.groups for job in GROUPS[group](case)):
                earlier = measures.get(job.name, [])
                if (
                    options.only
                    and not job.name.startswith(tuple(options.only))
                    or earlier
                    and earlier[-1].ours.stopped
                ):
                    continue
                if rows == TINY:
                    job.call()  # so that every copy of this process has the imports and the compiled code
                measures[job.name] = [*earlier, measure(job, options.limit)]
    return measures


def report(kind: str, measures: dict[str, list[Measure]]) -> list[str]:
    """Print one kind's table, and give its shortfalls."""
    _, columns, usual, kernel = KINDS[kind]
    sizes = [f"{rows:,} rows" for rows in (TINY, usual, 10 * usual)]
    tables.heading(f"{kind}, {columns} columns", ["call", *sizes, "growth", "memory", "peer"])
    shortfalls = []
    for name, each in measures.items():
        growth = ""
        if len(each) == 3 and not (each[1].ours.error or each[2].ours.error):
            growth = tables.speedup(each[2].ours, each[1].ours)
            if each[2].ours.seconds > (LINEAR_GROWTH if kernel == LINEAR else KERNEL_GROWTH) * each[1].ours.seconds:
                shortfalls.append(f"{name}, {kind}: grows {growth}")
        memory = [tables.megabytes(one.ours.memory) for one in each if one.ours.finished]
        cells = [*map(str, each), "", ""][:3]
        tables.row(name, *cells, growth, "".join(memory[-1:]), ", ".join(sorted({one.peer for one in each} - {""})))
        for size, one in zip(sizes, each, strict=False):
            if one.lost or not one.ours.finished:
                against = f", {one.peer} {tables.seconds(one.theirs)}" if one.lost else ""
                shortfalls.append(f"{name}, {kind}, {size}: {tables.seconds(one.ours)}{against}")
    return shortfalls


def main() -> None:
    parser = datasets.parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--limit", type=float, default=4.0, help="seconds for any one call (default: 4)")
    options = parser.parse_args()
    shortfalls = [line for kind in options.kinds for line in report(kind, measure_kind(kind, options))]
    print("\n### Slower than a peer, unfinished, or growing too fast\n")
    print("\n".join(f"- {line}" for line in shortfalls) or "None.")


if __name__ == "__main__":
    main()
