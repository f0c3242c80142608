"""Threads, child processes, imports, Ctrl-C, size limits and a read-only install."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
from threadpoolctl import threadpool_info

import svm_qp
from svm_qp import kernels
from tests.samples import blobs

ROOT = Path(__file__).parents[1]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and memory limits")


def python(script, folder=ROOT, **environment):
    """What a script prints in a fresh interpreter. The timeout only keeps a hang from stalling the suite."""
    environment = {**os.environ, "PYTHONPATH": str(folder), **environment}
    command = [sys.executable, "-c", dedent(script)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def objective(seed):
    if seed % 3 == 2:
        return svm_qp.solve("dual", *blobs(60, seed=seed)).objective
    return svm_qp.fit(*blobs(1500, seed=seed), kernel=kernels.RBF(0.2) if seed % 3 else None).objective


def test_threads_get_their_own_answers_and_give_blas_its_cores_back():
    expected = [objective(seed) for seed in range(12)]
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(objective, range(12))) == pytest.approx(expected, rel=1e-8)
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_child_processes(method, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    expected = [objective(seed) for seed in range(3)]  # so that a fork inherits used pools and locks
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(objective, range(3)).get(300) == pytest.approx(expected, rel=1e-8)
        with pytest.raises(svm_qp.NotSeparableError) as overlap:
            pool.apply_async(svm_qp.fit, blobs(), {"C": float("inf")}).get(300)
        with pytest.raises(svm_qp.ConvergenceError) as late:
            pool.apply_async(svm_qp.fit, blobs(1500), {"max_time": 0}).get(300)
    assert overlap.value.weights.sum() == pytest.approx(2)
    assert len(late.value.solution.alpha) == 1500


def test_imports_are_lazy():
    assert python("""
        import sys, svm_qp
        print(sorted({"cvxpy", "numba", "sklearn", "pandas", "matplotlib"} & set(sys.modules)))
        from tests.samples import blobs
        for options in {}, {"kernel": svm_qp.kernels.RBF()}, {"method": "smo"}, {"C": float("inf")}:
            svm_qp.fit(*blobs(apart=5), **options).predict(blobs()[0])
        print(sorted({"cvxpy", "sklearn", "pandas", "matplotlib"} & set(sys.modules)))
    """) == ["[]", "[]"]


@linux_only
def test_ctrl_c_ends_a_long_fit_and_leaves_the_engines_usable():
    assert python("""
        import os, signal, threading, svm_qp
        from tests.samples import blobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel = svm_qp.kernels.RBF(0.2)
        before = svm_qp.fit(*blobs(1500), kernel=kernel).objective
        hours_of_work = blobs(400_000, 20, apart=0.1)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            svm_qp.fit(*hours_of_work, C=100, kernel=kernel, cache_size=100)
        except KeyboardInterrupt:
            print(abs(svm_qp.fit(*blobs(1500), kernel=kernel).objective / before - 1) < 1e-8)
    """) == ["True"]


@linux_only
def test_size_limits_refuse_under_a_memory_cap():
    messages = python("""
        import resource, numpy as np, svm_qp
        from svm_qp import fit, formulations, kernels, solve, verify
        from tests.samples import blobs
        (X, y), rbf = blobs(600_000, 2), kernels.RBF()
        verify(*blobs(), kernel=rbf)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, resource.getrlimit(resource.RLIMIT_AS)[1]))
        for call in (
            lambda: solve("dual", X, y, kernel=rbf),
            lambda: solve("hinge", X[:20_000], y[:20_000], kernel=rbf, reduce=False),
            lambda: solve("dual_qp", X[:20_000], y[:20_000], reduce=False),
            lambda: solve("soft_margin", X, y, reduce=False),
            lambda: solve("convex_hull", X, y, kernel=rbf, nu=0.5),
            lambda: verify(X, y, kernel=rbf),
            lambda: formulations.dual_qp(X, y).problem,
            lambda: formulations.dual(X, y, kernel=rbf).problem,
            lambda: fit(X, y, kernel=np.dot),
            lambda: kernels.Polynomial(8).features(np.ones((100, 100))),
        ):
            try:
                print("accepted:", type(call()))
            except ValueError as error:
                print(error)
    """)
    assert len(messages) == 10
    assert all("limit" in message and "Use " in message for message in messages), messages


@linux_only
def test_an_install_with_nowhere_to_write(tmp_path):
    """A file stands where each cache folder would go, which stops even root."""
    package = shutil.copytree(ROOT / "svm_qp", tmp_path / "svm_qp", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    nowhere = str(package / "__pycache__" / "nowhere")
    script = """
        import svm_qp
        print(svm_qp.__file__)
        print(svm_qp.fit([[0], [1], [3]], [0, 0, 1], kernel=svm_qp.kernels.RBF(), method="smo").certificate.ok)
    """
    printed = python(script, tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere)
    assert printed == [str(package / "__init__.py"), "True"]
