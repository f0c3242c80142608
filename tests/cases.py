"""Small problems whose answers are known exactly. What is not unique is left out."""

from dataclasses import dataclass, field
from fractions import Fraction as F
from math import inf

from svm_qp.kernels import Polynomial, Precomputed


@dataclass(frozen=True)
class Case:
    name: str
    X: list
    y: list
    parameters: dict
    expected: dict = field(default_factory=dict)
    error: str = ""


CASES = [
    Case(
        "three_points",
        [[3, 3], [4, 3], [1, 1]],
        [1, 1, -1],
        {"C": inf},
        {
            "objective": F(1, 4),
            "sum_alpha": F(1, 2),
            "w": [F(1, 2), F(1, 2)],
            "b": -2,
            "decision": [1, F(3, 2), -1],
            "alpha": [F(1, 4), 0, F(1, 4)],
            "support": [0, 2],
        },
    ),
    Case(
        "alpha_not_unique",
        [[0, 0], [0, 2], [2, 0], [2, 2], [2, 2]],
        [-1, -1, 1, 1, 1],
        {"C": inf},
        {
            "objective": F(1, 2),
            "sum_alpha": 1,
            "w": [1, 0],
            "b": -1,
            "decision": [-1, -1, 1, 1, 1],
            "margin": 1,
        },
    ),
    Case(
        "on_margin_zero_alpha",
        [[0, 0], [2, 0], [2, 1]],
        [-1, 1, 1],
        {"C": inf},
        {
            "objective": F(1, 2),
            "sum_alpha": 1,
            "w": [1, 0],
            "b": -1,
            "decision": [-1, 1, 1],
            "margin": 1,
            "alpha": [F(1, 2), F(1, 2), 0],
            "support": [0, 1],
        },
    ),
    Case(
        "b_interval",
        [[0], [1], [1.5]],
        [-1, 1, 1],
        {"C": 0.5},
        {
            "objective": F(7, 8),
            "sum_alpha": 1,
            "w": [F(1, 2)],
            "b_interval": [F(1, 4), F(1, 2)],
            "mu": 1,
            "nu": F(2, 3),
            "margin": 2,
            "alpha": [F(1, 2), F(1, 2), 0],
            "support": [0, 1],
        },
    ),
    Case(
        "both_labels",
        [[0], [4], [1], [1]],
        [-1, 1, 1, -1],
        {"C": 1},
        {
            "objective": F(17, 8),
            "sum_alpha": F(9, 4),
            "w": [F(1, 2)],
            "b": -1,
            "decision": [-1, 1, F(-1, 2), F(-1, 2)],
            "slack": [0, 0, F(3, 2), F(1, 2)],
            "mu": F(8, 9),
            "nu": F(9, 16),
            "margin": 2,
            "alpha": [F(1, 8), F(1, 8), 1, 1],
            "support": [0, 1, 2, 3],
        },
    ),
    Case(
        "w_zero_majority",
        [[-1], [0], [1]],
        [-1, 1, -1],
        {"C": 1},
        {
            "objective": 2,
            "sum_alpha": 2,
            "w": [0],
            "b": -1,
            "decision": [-1, -1, -1],
            "slack": [0, 2, 0],
            "mu": 1,
            "nu": F(2, 3),
            "alpha": [F(1, 2), 1, F(1, 2)],
            "support": [0, 1, 2],
        },
    ),
    Case(
        "xor_linear",
        [[1, 1], [-1, -1], [1, -1], [-1, 1]],
        [1, 1, -1, -1],
        {"C": 1},
        {
            "objective": 4,
            "sum_alpha": 4,
            "w": [0, 0],
            "b_interval": [-1, 1],
            "mu": F(1, 2),
            "nu": 1,
            "alpha": [1, 1, 1, 1],
            "support": [0, 1, 2, 3],
        },
    ),
    Case(
        "xor_poly2",
        [[1, 1], [-1, -1], [1, -1], [-1, 1]],
        [1, 1, -1, -1],
        {"C": inf, "kernel": Polynomial(2, 1, 1)},
        {
            "objective": F(1, 4),
            "sum_alpha": F(1, 2),
            "b": 0,
            "decision": [1, 1, -1, -1],
            "alpha": [F(1, 8), F(1, 8), F(1, 8), F(1, 8)],
            "support": [0, 1, 2, 3],
        },
    ),
    Case(
        "thin_margin",
        [[-1], [0.9999990463256836], [1.0000009536743164], [3]],
        [-1, -1, 1, 1],
        {"C": inf},
        {
            "objective": 549755813888,
            "sum_alpha": 1099511627776,
            "w": [1048576],
            "b": -1048576,
            "decision": [-2097152, -1, 1, 2097152],
            "margin": F(1, 1048576),
            "alpha": [0, 549755813888, 549755813888, 0],
            "support": [1, 2],
        },
    ),
    Case(
        "not_separable",
        [[1, 1], [-1, -1], [1, -1], [-1, 1]],
        [1, 1, -1, -1],
        {"C": inf},
        error="NotSeparableError",
    ),
    Case("between_two", [[0], [1], [2]], [1, -1, 1], {"C": inf}, error="NotSeparableError"),
    Case(
        "three_four_five",
        [[0, 0], [3, 4]],
        [-1, 1],
        {"C": inf},
        {
            "objective": F(2, 25),
            "w": [F(6, 25), F(8, 25)],
            "b": -1,
            "margin": F(5, 2),
            "alpha": [F(2, 25), F(2, 25)],
        },
    ),
    Case(
        "large_units",
        [[-3000], [-2000], [-1000], [1000], [2000], [3000]],
        [-1, -1, -1, 1, 1, 1],
        {"C": 1},
        {
            "objective": F(1, 2000000),
            "w": [F(1, 1000)],
            "b": 0,
            "alpha": [0, 0, F(1, 2000000), F(1, 2000000), 0, 0],
            "support": [2, 3],
        },
    ),
    Case(
        "far_from_origin",
        [[100000], [100001], [100003], [100004]],
        [-1, -1, 1, 1],
        {"C": 1},
        {"objective": F(1, 2), "w": [1], "b": -100002, "support": [1, 2]},
    ),
    Case(
        "single_precision",
        [[10000], [10001]],
        [-1, 1],
        {"C": 10},
        {"objective": 2, "w": [2], "b": -20001, "alpha": [2, 2]},
    ),
    Case("free_intercept", [[100], [102]], [-1, 1], {"C": 1}, {"objective": F(1, 2), "w": [1], "b": -101}),
    Case(
        "other_labels",
        [[2], [0]],
        [7, 3],
        {"C": 10},
        {"objective": F(1, 2), "w": [1], "b": -1, "alpha": [F(1, 2), F(1, 2)]},
    ),
    Case(
        "deep_violator",
        [[-2], [-1], [1], [2], [-3]],
        [-1, -1, 1, 1, 1],
        {"C": 1},
        {
            "objective": F(32, 9),
            "w": [F(2, 3)],
            "b": F(1, 3),
            "alpha": [F(8, 9), 1, F(8, 9), 0, 1],
            "support": [0, 1, 2, 4],
        },
    ),
    Case(
        "zero_weight",
        [[-9], [-5], [-1], [1], [3]],
        [-1, -1, -1, 1, 1],
        {"C": 1, "sample_weight": [0, 1, 1, 1, 1]},
        {"objective": F(1, 2), "w": [1], "b": 0, "support": [2, 3]},
    ),
    Case(
        "indefinite_kernel",
        [[1, 0.9, 0], [0.9, 1, 0.9], [0, 0.9, 1]],
        [1, -1, 1],
        {"C": 1, "kernel": Precomputed()},
        error="ValueError",
    ),
    Case("nu_regular", [[0], [1], [2], [5]], [-1, -1, -1, 1], {"nu": 0.4}, {"w": [F(2, 3)], "b": F(-7, 3)}),
    Case("nu_too_large", [[0], [1], [2], [5]], [-1, -1, -1, 1], {"nu": 0.6}, error="ValueError"),
    Case("nu_too_small", [[0], [1], [2], [3]], [-1, 1, -1, 1], {"nu": 0.6}, error="NotSeparableError"),
]
