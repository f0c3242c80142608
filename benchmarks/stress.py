"""Run seeded hard problems through every route, and judge each result in high precision.

    python benchmarks/stress.py --count 5000 --jobs 2
    python benchmarks/stress.py --seed 17 --routes fit,dual

tests/stress/problems.py gives the distribution. The exit status is 1 if any result is wrong, leaked or over time,
or if fewer than 99.5% are solved or proved inseparable.
"""

import argparse
import math
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.stress.problems import draw  # noqa: E402
from tests.stress.trials import FAULTS, GOOD, HARD, ROUTES, SOFT, VERDICTS, assess, attempt, route_name  # noqa: E402


class Record(NamedTuple):
    seed: int
    route: str
    kernel: str
    recipe: str
    verdict: str
    detail: str
    seconds: float


class OverTime(BaseException):
    """Not an Exception, so that nothing on the way can swallow it."""


def _interrupt(*_):
    raise OverTime


def within(limit, problem, route):
    """`attempt`, stopped after `limit` seconds of processor time, or ten times that on the clock."""
    signal.signal(signal.SIGPROF, _interrupt)
    signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_PROF, limit)
    signal.setitimer(signal.ITIMER_REAL, 10 * limit)
    try:
        return attempt(problem, route)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def run(seed, routes, limit, verbose=False):
    problem, records = draw(seed), []
    for route in (route_name(problem, route) for route in routes):
        if route in SOFT + HARD and route not in (HARD if math.isinf(problem.C) else SOFT):
            continue
        start = time.process_time()
        try:
            result = within(limit, problem, route)
        except OverTime as stopped:
            result = stopped
        seconds = time.process_time() - start
        outcome = ("over time", "") if isinstance(result, OverTime) else assess(problem, route, result)
        records.append(Record(seed, route, problem.kernel_name, problem.recipe, *outcome, seconds))
        if verbose:
            print(f"\n{route}: {outcome[0]} in {seconds:.3f} s. {outcome[1]}")
            if outcome[0] in ("leaked error", "over time"):
                traceback.print_exception(result)
            print(getattr(getattr(result, "solution", result), "certificate", result))
    return records


def table(records, key):
    lines = [f"| {key} | runs | {' | '.join(VERDICTS)} | seconds |", "|---" * (len(VERDICTS) + 3) + "|"]
    groups = {}
    for record in records:
        groups.setdefault(getattr(record, key), []).append(record)
    for name, group in [*sorted(groups.items()), ("all", records)]:
        counts, seconds = Counter(record.verdict for record in group), sum(record.seconds for record in group)
        cells = [name, len(group), *(counts[verdict] for verdict in VERDICTS), f"{seconds:.1f}"]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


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
        return any(record.verdict not in GOOD for record in run(options.seed, routes, options.limit, verbose=True))
    seeds = range(options.start, options.start + options.count)
    batches = Parallel(options.jobs, backend="multiprocessing")(
        delayed(run)(seed, routes, options.limit) for seed in seeds
    )
    records = [record for batch in batches for record in batch]
    share = sum(record.verdict in GOOD for record in records) / len(records)
    print(f"Seeds {seeds[0]} to {seeds[-1]}: {share:.2%} of {len(records):,} runs solved or proved inseparable.")
    print(table(records, "route"), table(records, "kernel"), "\n".join(failures(records)), sep="\n\n")
    return share < 0.995 or any(record.verdict in FAULTS for record in records)


if __name__ == "__main__":
    sys.exit(main())
