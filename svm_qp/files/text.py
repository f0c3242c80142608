"""The lines of a text file, compressed or not."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".lzma": lzma.open}
LINE_LENGTH = 2**27
_FORMATS = "Give LIBSVM text, CSV or TSV, plain or as .gz, .bz2 or .xz."


def plain_suffix(path: Path) -> str:
    """The suffix that tells the format.

    >>> plain_suffix(Path("rows.CSV.gz"))
    '.csv'
    """
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def read_lines(path: Path, encoding: str) -> Generator[str]:
    """One pass, so that a pipe serves too."""
    if plain_suffix(path) in (".xlsx", ".xls", ".ods", ".parquet", ".json", ".npy", ".npz", ".zip", ".svmqp"):
        raise ValueError(f"{plain_suffix(path)} files are not read as data. {_FORMATS}")
    try:
        file = OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    with file:
        try:
            while line := file.readline(LINE_LENGTH):
                if len(line) == LINE_LENGTH:
                    raise ValueError(f"a line passes the limit of {LINE_LENGTH:,} characters. {_FORMATS}")
                if "\0" in line:
                    raise UnicodeError
                yield line
        except UnicodeError:
            raise ValueError(
                f"it is not {encoding.removesuffix('-sig')} text. Name its encoding, such as --encoding cp1252 or "
                f"--encoding utf-16. {_FORMATS}"
            ) from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"it is damaged or cut short ({error}). Copy it again.") from None
