"""The saved form of a Solution: a zip file of one JSON header and NumPy arrays, with no pickle.

Every later release reads version 1, so the fields are listed here and not taken from the classes.
"""

import json
import os
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from svm_qp import kernels
from svm_qp.answer.archive import member, pack, unpack
from svm_qp.answer.boundary import Boundary
from svm_qp.answer.certificate import Certificate
from svm_qp.answer.scaling import Scaling
from svm_qp.answer.solution import Solution, Step
from svm_qp.base.atomic import atomic_path

FORMAT, VERSION, HEADER = "svm_qp.solution", 1, "solution.json"

KERNELS: dict[str, tuple[type, tuple[str, ...]]] = {
    "linear": (kernels.Linear, ()),
    "polynomial": (kernels.Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (kernels.RBF, ("gamma",)),
    "rational_quadratic": (kernels.RationalQuadratic, ("alpha", "length_scale")),
    "precomputed": (kernels.Precomputed, ()),
}
CERTIFICATE = ("primal", "dual", "gap", "residuals", "tol", "rounding")
BOUNDARY = ("offset", "n_features", "w", "origin", "vectors", "coefficients", "precise")
PER_ROW = ("y", "sample_weight", "alpha", "functional_margin")
PLAIN = (
    *("formulation", "solver", "classes", "C", "b_interval", "margin", "value", "hull_points", *PER_ROW),
    *("variables", "multipliers", "index", "feature_names", "notes", "source"),
)


def save(solution: Solution, path: str | os.PathLike[str]) -> None:
    """Write the whole solution, or nothing. Per-row arrays that are on a cluster stay there, and are left out."""
    boundary, scaling = solution.boundary, solution.boundary.scaling
    content = {
        **_pick(solution, PLAIN),
        "certificate": _pick(solution.certificate, CERTIFICATE),
        "raw": solution.raw and _pick(solution.raw, CERTIFICATE),
        "history": solution.history,
        "kernel": describe_kernel(boundary.kernel),
        "boundary": _pick(boundary, BOUNDARY),
        "scaling": scaling and _pick(scaling, ("mean", "scale")),
    }
    with atomic_path(path) as temporary, temporary.open("wb") as file, ZipFile(file, "w") as archive:
        packed = {name: pack(value, archive) for name, value in content.items()}
        header = {"format": FORMAT, "version": VERSION, "solution": packed}
        archive.writestr(member(HEADER), json.dumps(header, allow_nan=False))


def describe_kernel(kernel: Any) -> dict[str, Any]:
    """A kernel's name and parameters.

    >>> describe_kernel(kernels.RBF(0.5))
    {'name': 'rbf', 'gamma': 0.5}
    """
    for name, (home, parameters) in KERNELS.items():
        if type(kernel) is home:
            return {"name": name, **_pick(kernel, parameters)}
    raise ValueError(
        "A solution whose kernel is your own code cannot be saved, since the file holds no code. "
        "Use a kernel from svm_qp.kernels, or fit on the Gram matrix with Precomputed()."
    )


def load(path: str | os.PathLike[str]) -> Solution:
    """Read what `Solution.save` wrote. A truncated, damaged, foreign or newer file is a ValueError.

    >>> import svm_qp, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     svm_qp.fit([[0], [2]], ["no", "yes"]).save(f"{folder}/model.svmqp")
    ...     load(f"{folder}/model.svmqp").predict([[5]]).tolist()
    ['yes']
    """
    foreign = f"{path} is not a solution saved by svm_qp. Write one with Solution.save or `svm-qp fit`."
    with Path(path).expanduser().open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(foreign + " A LIBSVM model file is read by svm_qp.audit and `svm-qp inspect`.")
        try:
            with ZipFile(file) as archive:
                header = _header(archive)
                if header.get("format") == FORMAT and header["version"] <= VERSION:
                    return _solution({name: unpack(value, archive) for name, value in header["solution"].items()})
        except (MemoryError, ImportError):  # the fault of the installation, not of the file
            raise
        except Exception as error:  # damage shows as almost any error of zipfile, json or NumPy
            raise ValueError(f"{path} is truncated or damaged ({error}). Copy or save it again.") from error
    if header.get("format") != FORMAT:
        raise ValueError(foreign)
    raise ValueError(
        f"{path} has format version {header['version']}, newer than the version {VERSION} that this release reads. "
        "Upgrade svm_qp."
    )


def _pick(owner: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}


def _header(archive: ZipFile) -> dict[str, Any]:
    header = json.loads(archive.read(HEADER)) if HEADER in archive.namelist() else {}
    return header if isinstance(header, dict) else {}


def _solution(content: dict[str, Any]) -> Solution:
    kernel = KERNELS[content["kernel"].pop("name")][0](**content["kernel"])
    scaling = content["scaling"] and Scaling(**content["scaling"])
    solution = Solution(
        **{name: content[name] for name in PLAIN},
        certificate=Certificate(**content["certificate"]),
        raw=content["raw"] and Certificate(**content["raw"]),
        history=tuple(Step(*step) for step in content["history"]),
        boundary=Boundary(kernel, scaling=scaling, **content["boundary"]),
    )
    if not _shapes_agree(solution):
        raise ValueError("its arrays do not fit together")
    return solution


def _shapes_agree(solution: Solution) -> bool:
    f = solution.boundary
    if solution.classes.shape != (2,) or {getattr(solution, name).shape for name in PER_ROW} != {(len(solution.y),)}:
        return False
    if f.w is not None:
        mapped = isinstance(f.kernel, kernels.Polynomial) and f.kernel.feature_count(f.n_features or 0)
        return f.w.shape == (mapped or f.n_features,)
    if f.coefficients is None:
        return False
    width = () if isinstance(f.kernel, kernels.Precomputed) else (f.n_features,)
    return f.vectors.shape == (*f.coefficients.shape, *width)
