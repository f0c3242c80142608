"""Run seeded hard problems through every route, and judge each result in high precision.

    python -m benchmarks.stress --count 5000 --jobs 2
    python -m benchmarks.stress --seed 17 --routes fit,dual

tests/stress/problems.py gives the distribution. The exit status is 1 if any result is wrong, leaked or over time,
or if fewer than 99.5% are solved or proved inseparable.
"""

import argparse
import faulthandler
import math
import multiprocessing
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import NamedTuple

from benchmarks import tables
from tests.stress.problems import draw
from tests.stress.trials import FAULTS, GOOD, HARD, ROUTES, SOFT, VERDICTS, assess, attempt, route_name


class Record(NamedTuple):
    seed: int
    route: str
    kernel: str
    recipe: str
    verdict: str
    detail: str
    seconds: float


def run(seed, route, limit, verbose):
    """One result, judged. A timer ends this process, with a traceback: a compiled loop would not hear an exception."""
    problem, start = draw(seed), time.process_time()
    faulthandler.enable()
    for timer, alarm, seconds in (
        (signal.ITIMER_PROF, signal.SIGPROF, limit),
        (signal.ITIMER_REAL, signal.SIGALRM, 10 * limit),
    ):
        faulthandler.register(alarm, chain=True)
        signal.setitimer(timer, seconds)
    result = attempt(problem, route)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    seconds = time.process_time() - start
    verdict, detail = assess(problem, route, result)
    if verbose:
        print(f"\n{route}: {verdict} in {seconds:.3f} s. {detail}", flush=True)
        if verdict == "leaked error":
            traceback.print_exception(result)
        print(getattr(getattr(result, "solution", result), "certificate", result), flush=True)
    return verdict, detail, seconds


def work(seeds, routes, limit, verbose):
    """Take seeds until none is left, and run them in a process that is replaced whenever it dies."""
    new_process = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    process, records = new_process(), []
    for problem in map(draw, seeds):
        for route in (route_name(problem, route) for route in routes):
            if route not in (*ROUTES, *(HARD if math.isinf(problem.C) else SOFT)):
                continue
            try:
                outcome = process.submit(run, problem.seed, route, limit, verbose).result()
            except BrokenProcessPool:
                print(f"seed {problem.seed} ({route}) was stopped, or crashed", file=sys.stderr)
                outcome, process = ("over time", "It was stopped, or crashed", limit), new_process()
            records.append(Record(problem.seed, route, problem.kernel_name, problem.recipe, *outcome))
    process.shutdown()
    return records


def print_table(records, key):
    tables.heading(f"By {key}", [key, "runs", *VERDICTS, "seconds"])
    groups = {}
    for record in records:
        groups.setdefault(getattr(record, key), []).append(record)
    for name, group in [*sorted(groups.items()), ("all", records)]:
        counts, seconds = Counter(record.verdict for record in group), sum(record.seconds for record in group)
        tables.row(name, len(group), *(counts[verdict] for verdict in VERDICTS), f"{seconds:.1f}")


def failures(records):
    """A line for each seed and verdict, the gravest first."""
    for verdict in (*FAULTS, "ConvergenceError"):
        seeds = {}
        for record in records:
            if record.verdict == verdict:
                seeds.setdefault(record.seed, []).append(record)
        for seed, group in seeds.items():
            routes, first = ", ".join(record.route for record in group), group[0]
            yield f"- {verdict}, seed {seed} ({routes}): {first.recipe}. {first.detail.split('. ')[0][:160]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=5000, help="the number of problems")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--seed", type=int, help="run this one problem, and show each result")
    parser.add_argument("--routes", default=",".join(ROUTES), help="any of %(default)s and the formulations' names")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    parser.add_argument("--limit", type=float, default=30, help="processor seconds before a run is over time")
    options = parser.parse_args()
    routes = options.routes.split(",")
    for route in set(routes) - {*ROUTES, *SOFT, *HARD}:
        parser.error(f"unknown route {route!r}")
    if options.seed is not None:
        print(f"seed {options.seed}: {draw(options.seed).recipe}")
        return any(record.verdict not in GOOD for record in work([options.seed], routes, options.limit, True))
    seeds = range(options.start, options.start + options.count)
    waiting = iter(seeds)
    with ThreadPoolExecutor(options.jobs) as threads:
        batches = [threads.submit(work, waiting, routes, options.limit, False) for _ in range(options.jobs)]
    records = sorted(record for batch in batches for record in batch.result())
    share = sum(record.verdict in GOOD for record in records) / len(records)
    print(f"Seeds {seeds[0]} to {seeds[-1]}: {share:.2%} of {len(records):,} runs solved or proved inseparable.")
    print_table(records, "route")
    print_table(records, "kernel")
    print("", *failures(records), sep="\n")
    return share < 0.995 or any(record.verdict in FAULTS for record in records)


if __name__ == "__main__":
    sys.exit(main())
