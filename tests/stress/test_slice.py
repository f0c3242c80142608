"""The first seeds of benchmarks/stress.py."""

import pytest

from tests.stress.problems import draw
from tests.stress.trials import GOOD, ROUTES, assess, attempt, route_name


@pytest.mark.parametrize("route", ROUTES)
def test_every_problem_is_solved_rightly(route):
    for problem in map(draw, range(100)):
        if len(problem.y) <= 100:
            name = route_name(problem, route)
            verdict, detail = assess(problem, name, attempt(problem, name))
            assert verdict in GOOD, f"seed {problem.seed}, {name}: {verdict}: {detail}"
