"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends without an error.

    It has the same name as `path`, for writers that go by the suffix. A symbolic link is followed, and a file that
    is replaced keeps its permissions.
    """
    target = check_writable(path)
    if _is_stream(target):
        yield target
        return
    real = target.resolve()
    with TemporaryDirectory(dir=real.parent, prefix=".svm_qp-") as folder:
        temporary = Path(folder, target.name)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, temporary)
        temporary.replace(real)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The path, if `atomic_path` can write there."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    places = [target] if _is_stream(target) else [target, target.resolve().parent]
    if any(place.exists() and not os.access(place, os.W_OK) for place in places):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only. Choose another place.")
    return target


def _is_stream(path: Path) -> bool:
    """A pipe or a device must be written to, never replaced."""
    return path.exists() and not path.is_file()
