"""Every notebook runs, with its own assertions. `python -m tests.test_notebooks` refreshes the saved outputs."""

import sys
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def executed(path):
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    # With no folders to search, "python3" is this interpreter and not one that the user has registered.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    notebook = nbformat.read(path, as_version=4)
    client = nbclient.NotebookClient(notebook, manager, timeout=600, record_timing=False, coalesce_streams=True)
    client.execute(cleanup_kc=True)
    for cell in code_cells(notebook):  # a progress bar that wiped itself leaves a line of blanks
        cell.outputs = [output for output in cell.outputs if not output.get("text", "").isspace()]
    return notebook


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def warnings(notebook):
    return [output.text for output in outputs(notebook) if output.get("name") == "stderr"]


@each_notebook
def test_it_runs_and_draws_what_was_saved(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel must choose its inline backend
    assert pictures(executed(path)) == pictures(nbformat.read(path, as_version=4)) > 0


@each_notebook
def test_the_saved_outputs_come_from_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert not warnings(notebook)


def test_the_index_lists_every_notebook():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert NOTEBOOKS
    assert [path.name for path in NOTEBOOKS if f"({path.name})" not in index] == []


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(executed(path), path)
        print(path.name)
