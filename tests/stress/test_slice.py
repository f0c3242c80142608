"""The first seeds of benchmarks/stress.py."""

import pytest

from tests.stress.problems import draw
from tests.stress.trials import FAULTS, GOOD, ROUTES, assess, attempt, route_name


@pytest.mark.parametrize("route", ROUTES)
def test_nothing_is_wrong_and_nearly_all_is_solved(route):
    unsolved = {}
    for problem in map(draw, range(100)):
        if len(problem.y) <= 100:
            name = route_name(problem, route)
            verdict, detail = assess(problem, name, attempt(problem, name))
            assert verdict not in FAULTS, f"seed {problem.seed}, {name}: {verdict}: {detail}"
            if verdict not in GOOD:
                assert problem.kernel_name != "linear" and "float64" in detail, f"seed {problem.seed}: {detail}"
                unsolved[problem.seed] = detail
    # Both known ones need more than float64: C·k(x, x) is 1e12 in seed 74, and seed 15's nu stands for C = 2e11.
    assert set(unsolved) <= {15, 74}, unsolved
