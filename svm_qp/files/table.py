"""CSV and TSV. The `csv` module splits the rows, since pandas' reader pads a short row without a word."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.files import cells
from svm_qp.files.columns import Columns, describe_roles
from svm_qp.files.dataset import Dataset, check_size, place, quoted
from svm_qp.files.layout import Layout, Record, is_comment, records

_GROUPED = re.compile(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*")  # 1,234 may be above a thousand or below two


def read_table(lines: Iterable[str], layout: Layout, columns: Columns, decimal: str | None) -> Dataset:
    """`lines` start at the layout's first line."""
    rows = _whole_rows(records(lines, layout.delimiter, layout.first_line), layout)
    numbers: list[int] = []
    labels: list[str] = []
    parts, marks = [], _Marks(layout, columns)
    while batch := list(islice(rows, max(1, 2**16 // layout.width))):
        texts = [row[j] for _, row in batch for j in columns.features]
        parts.append(_numbers(texts, batch, len(numbers), marks).reshape(len(batch), -1))
        numbers += [line for line, _ in batch]
        check_size(len(numbers) * len(columns.features))
        if columns.label is not None:
            labels += [row[columns.label].strip() for _, row in batch]
    marks.check(decimal)
    names, label = layout.names, columns.label
    return Dataset(
        np.concatenate(parts),
        None if label is None else labels,
        np.array(numbers),
        "" if label is None else layout.describe(label),
        tuple(names[j] for j in columns.features) if names else None,
        {
            "format": "table",
            "roles": describe_roles(layout, columns),
            "label": names[label] if names and label is not None else None,
        },
        (*layout.notes, *columns.notes),
    )


def _whole_rows(rows: Iterator[Record], layout: Layout) -> Iterator[Record]:
    for line, row in rows:
        if len(row) != layout.width or layout.unused:
            if is_comment(row):
                continue
            extra = chain(row[layout.width :], (row[j] for j in layout.unused if j < len(row)))
            if len(row) < layout.width or any(map(str.strip, extra)):
                lack = f", so {layout.describe(len(row))} is missing" if len(row) < layout.width else ""
                raise ValueError(
                    f"line {line} has {len(row)} values where the table has {layout.width - len(layout.unused)} "
                    f"columns{lack}. Correct the line or remove it."
                )
        yield line, row


class _Marks:
    """The first cell seen with each decimal mark. A file must keep to one, or 1.234 could be misread."""

    def __init__(self, layout: Layout, columns: Columns) -> None:
        self.layout, self.features = layout, columns.features
        self.first: dict[str, str] = {}
        self.sure = layout.delimiter == ";"  # that a comma is a decimal mark

    def describe(self, texts: list[str], batch: list[Record], first_row: int, at: int) -> str:
        row, column = divmod(at, len(self.features))
        where = place(batch[row][0], first_row + row, self.layout.describe(self.features[column]))
        return f"{where} has {quoted(texts[at])}"

    def check(self, decimal: str | None) -> None:
        if decimal is None and len(self.first) == 2:
            raise ValueError(
                f"{self.first[',']}, and {self.first['.']}. Use one decimal mark, and no thousands separator."
            )
        if decimal is None and "," in self.first and not self.sure:
            raise ValueError(f"{self.first[',']}. If that is a decimal comma pass --decimal ','; if not, remove it.")
        for mark in self.first.keys() - {decimal or ".", decimal or ","}:
            raise ValueError(f"{self.first[mark]}, and --decimal is {decimal!r}. Remove thousands separators.")


def _numbers(texts: list[str], batch: list[Record], first_row: int, marks: _Marks) -> Array:
    joined, plain = "\0".join(texts), texts
    for mark in ".,":
        if mark not in marks.first and mark in joined:
            marks.first[mark] = marks.describe(texts, batch, first_row, joined.count("\0", 0, joined.index(mark)))
    if "," in joined or "−" in joined:
        marks.sure = marks.sure or any("," in text and not _GROUPED.fullmatch(text) for text in texts)
        plain = joined.replace(",", ".").replace("−", "-").split("\0")
    if any(letter in joined for letter in "uUlL"):  # of true or false, and of no number
        plain = list(map(cells.as_digits, plain))
    try:
        values = np.fromiter(map(float, plain), float, len(plain))
    except ValueError:
        _refuse(texts, batch, first_row, marks)
    if "_" in joined or not cells.usable(values):  # Python reads 1_2 as 12
        _refuse(texts, batch, first_row, marks)
    return values


def _refuse(texts: list[str], batch: list[Record], first_row: int, marks: _Marks) -> NoReturn:
    at, fault = next((at, fault) for at, fault in enumerate(map(cells.fault, texts)) if fault)
    column = marks.features[at % len(marks.features)]
    remedy = f"Correct it, remove the line, or leave the column out with --drop {column + 1}."
    if "thousands" in fault:
        remedy = "Save the numbers without it."
    elif not any(cells.is_number(cells.as_digits(row[column])) for _, row in batch) and cells.is_text(texts[at]):
        remedy = f"Encode the column as numbers, or use --drop {column + 1}, or --label {column + 1}."
    elif not first_row and at < len(marks.features) and not marks.layout.names:
        remedy += " If the line is a header, pass --header."
    raise ValueError(f"{marks.describe(texts, batch, first_row, at)}, {fault}. {remedy}")
