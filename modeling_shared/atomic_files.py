"""Writes that are seen whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """A hidden scratch folder from which files reach `inside` by a rename."""
    inside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=inside) as folder:
        try:
            yield Path(folder)
        except SafetensorError as error:  # Its form of "no space left".
            raise OSError(f"cannot write in {inside}: {error}") from error


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` if the block ends well."""
    with staging_folder(path.parent) as folder:
        yield folder / path.name
        move_file(folder / path.name, path)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as staged:
        staged.write_text(text, encoding="utf-8")


def move_file(source: Path, target: Path) -> None:
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
