"""Support vector machines as optimisation problems: exact, certified and fast.

>>> import svm_qp
>>> solution = svm_qp.fit([[0], [2]], ["no", "yes"])
>>> solution.w.round(9), round(solution.b, 9), solution.certificate.ok
(array([1.]), -1.0, True)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svm_qp import formulations, kernels, plot
    from svm_qp.answer.certificate import Certificate
    from svm_qp.answer.solution import Solution
    from svm_qp.answer.storage import load
    from svm_qp.base.errors import ConvergenceError, NotSeparableError
    from svm_qp.estimator.svc import SVC
    from svm_qp.estimator.svccv import SVCCV
    from svm_qp.routes.fit import fit
    from svm_qp.routes.solve import solve
    from svm_qp.studies.audit import audit
    from svm_qp.studies.path import path
    from svm_qp.studies.verify import verify

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVCCV",
    "Certificate",
    "ConvergenceError",
    "NotSeparableError",
    "Solution",
    "audit",
    "fit",
    "formulations",
    "kernels",
    "load",
    "path",
    "plot",
    "solve",
    "verify",
]

# Names load on first use: cvxpy, Numba and scikit-learn each take longer to import than most fits take to run.
_HOMES = {
    "Certificate": "answer.certificate",
    "ConvergenceError": "base.errors",
    "NotSeparableError": "base.errors",
    "Solution": "answer.solution",
    "SVC": "estimator.svc",
    "SVCCV": "estimator.svccv",
    "audit": "studies.audit",
    "fit": "routes.fit",
    "load": "answer.storage",
    "path": "studies.path",
    "solve": "routes.solve",
    "verify": "studies.verify",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'svm_qp' has no attribute {name!r}")
    module = import_module(f"svm_qp.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
