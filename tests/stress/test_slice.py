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


def test_reduced_hulls_that_meet_are_proved_under_extreme_weights():
    problem = draw(6075)
    assert assess(problem, "convex_hull", attempt(problem, "convex_hull")).verdict == "proved inseparable"


def test_a_search_for_C_that_rounding_defeats_ends_in_an_error_of_our_own():
    problem = draw(519)
    assert assess(problem, "convex_hull", attempt(problem, "convex_hull")).verdict in (*GOOD, "ConvergenceError")
