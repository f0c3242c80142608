"""LIBSVM text: `label index:value index:value ...` on each line.

NumPy parses the numbers. scikit-learn's reader names no line in its errors, and takes longer to import than most
files take to fit.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NoReturn

import numpy as np
from scipy import sparse

from svm_qp.base.arrays import Array
from svm_qp.files import cells
from svm_qp.files.dataset import Dataset, check_size, place, quoted

INDEX_LIMIT = 10**8  # w is dense
_LINE = re.compile(r"\s*+(?:([^\s:]++)(?!:))?(?:\s++qid:\d++)?((?:\s*+\d++:[^\s:]++)*+)\s*+", re.ASCII)

Row = tuple[int, str, str]  # line number, label, pairs


def looks_like_libsvm(head: list[str]) -> bool:
    """Whether, of the lines that are more than a label, at least half start as LIBSVM text does."""
    lines = [line for line in head if re.match(r"\s*[^\s#]+?([,;|:]|\s+[^\s#])", line[:200])]
    starts = sum(1 for line in lines if re.match(r"\s*([^\s:,;|]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;|]+(\s|$)", line))
    return 2 * starts >= len(lines) > 0


def read_libsvm(lines: Iterable[str], first_line: int = 1) -> Dataset:
    """Column j of X holds index j, so column 0 is empty in a file that counts from 1.

    >>> data = read_libsvm(["+1 2:0.5 # a comment", "", "-1"])
    >>> data.X.toarray().tolist(), data.labels, data.lines.tolist()
    ([[0.0, 0.0, 0.5], [0.0, 0.0, 0.0]], ['+1', '-1'], [1, 3])
    """
    rows = _rows(lines, first_line)
    numbers: list[int] = []
    labels: list[str] = []
    counts, parts = [0], [np.empty((0, 2))]
    while batch := list(islice(rows, 4096)):
        parts.append(_pairs(batch, len(labels)))
        check_size(sum(map(len, parts)))
        numbers += [line for line, _, _ in batch]
        labels += [label for _, label, _ in batch]
        counts += [pairs.count(":") for _, _, pairs in batch]
    values, indices = np.concatenate([part[:, 1] for part in parts]), np.concatenate([part[:, 0] for part in parts])
    shape = len(labels), int(indices.max(initial=0)) + 1
    X = sparse.csr_array((values, indices.astype(np.int32), np.cumsum(counts, dtype=np.int32)), shape=shape)
    X.sort_indices()
    if not X.has_canonical_format:
        entries = X.tocoo()
        at = np.flatnonzero((np.diff(entries.row) == 0) & (np.diff(entries.col) == 0))[0]
        row = int(entries.row[at])
        raise ValueError(f"{place(numbers[row], row, f'index {entries.col[at]}')} is given twice. Keep one value.")
    first_index = int(indices.min(initial=1))  # before the zeros go, since 0:0 tells it too
    X.eliminate_zeros()
    source = {"format": "libsvm", "first_index": first_index}
    return Dataset(X, labels if any(labels) else None, np.array(numbers), source=source)


def _rows(lines: Iterable[str], first_line: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first_line):
        text = line.partition("#")[0]
        if not text.isascii():
            text = " ".join(text.replace("−", "-").split())
        if text and not text.isspace():
            parts = _LINE.fullmatch(text)
            if parts is None:
                word = next((word for word in text.split()[1:] if not re.fullmatch(r"(\d+|qid):[^:]+", word)), text)
                raise ValueError(
                    f"line {number} has {quoted(word)} where LIBSVM text has index:value. "
                    "Correct the line, or start it with # to make it a comment."
                )
            yield number, parts[1] or "", parts[2]


def _pairs(batch: list[Row], first_row: int) -> Array:
    """(index, value) for each entry of these rows."""
    text = " ".join(pairs for _, _, pairs in batch).replace(":", " ")
    if not text.strip():
        return np.empty((0, 2))
    try:
        pairs = np.loadtxt([text], comments=None).reshape(-1, 2)
    except ValueError:
        _refuse(batch, first_row)
    if not (cells.usable(pairs) and pairs[:, 0].max() <= INDEX_LIMIT):
        _refuse(batch, first_row)
    return pairs


def _refuse(batch: list[Row], first_row: int) -> NoReturn:
    for row, (line, _, pairs) in enumerate(batch, first_row):
        for index, value in (pair.split(":") for pair in pairs.split()):
            if float(index) > INDEX_LIMIT:
                raise ValueError(f"line {line} has an index past the limit of {INDEX_LIMIT:,}. Renumber the features.")
            if fault := cells.fault(value if value.isascii() and "," not in value else "text"):
                where = place(line, row, f"index {index}")
                raise ValueError(f"{where} has {quoted(value)}, {fault}. Correct it, or remove the line.")
    raise ValueError(f"lines {batch[0][0]} to {batch[-1][0]} are not LIBSVM text.")
