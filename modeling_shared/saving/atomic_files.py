"""Writes that are seen whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

_STAGING = ".staging-fake-news-"


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """A hidden scratch folder from which files reach `inside` by a rename. Those that killed runs left are deleted."""
    inside.mkdir(parents=True, exist_ok=True)
    for lock_file in inside.glob(f"{_STAGING}*.lock"):
        with suppress(OSError), _holding(lock_file.with_suffix(""), timeout=0):  # A live run still holds its lock.
            pass
    folder = inside / f"{_STAGING}{uuid.uuid4().hex}"
    with _holding(folder, timeout=-1):
        folder.mkdir(mode=0o700)
        try:
            yield folder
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
    """Put a staged file in place. It keeps the permissions of the file that it replaces, or gets a new file's."""
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    new_file = source.with_name(f".{uuid.uuid4().hex}")
    new_file.touch()
    with suppress(PermissionError):  # Some file systems have no permissions.
        shutil.copymode(target if target.exists() else new_file, source)  # safetensors makes its files private.
    new_file.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


@contextmanager
def _holding(folder: Path, timeout: float) -> Iterator[None]:
    """Lock a staging folder, and delete it afterwards."""
    lock_file = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock_file, timeout=timeout):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows refuses while the lock is held, and deletes the file on its release.
                lock_file.unlink()
