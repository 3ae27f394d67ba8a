"""Find a benchmark's files, wherever its download put them."""

import filecmp
import os
import re
from pathlib import Path

from .archives import is_archive

SPLIT_PATTERN = "(train|val|valid|validation|test)"
_SPLITS = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}


class Download:
    """The files under a benchmark's folder. Pictures are under it too, or under `images`."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        self.path = path
        self.images = images
        # A missing path is reported by `not_found`, through the reader that knows where to get its benchmark.
        self.files = [path] if path.is_file() else files_under(path)

    def find(self, pattern: str) -> list[Path]:
        """The files whose name matches, in any letter case."""
        return [file for file in self.files if re.fullmatch(pattern, file.name, re.IGNORECASE)]

    def find_once(self, pattern: str) -> list[Path]:
        """As `find`, with one file of each name. Files of one name that differ are refused."""
        by_name: dict[str, Path] = {}
        for file in without_copies(self.find(pattern)):
            first = by_name.setdefault(file.name.lower(), file)
            if first != file:
                raise ValueError(f"{first} and {file} are two versions of one file; name the folder of one of them")
        return list(by_name.values())

    def not_found(self, expected: str, where_to_get: str) -> FileNotFoundError:
        """The error for a download that has none of a benchmark's layouts."""
        if not self.path.exists():
            return FileNotFoundError(f"{self.path} was not found. {where_to_get}")
        problem = f"{self.path} does not hold {expected}."
        archives = [str(file) for file in self.files if is_archive(file)]
        if archives:
            problem += f" Archives are not read: unpack {', '.join(archives[:3])}."
        return FileNotFoundError(f"{problem} {where_to_get}")


def without_copies(files: list[Path]) -> list[Path]:
    """The files, less each that has the name and the bytes of an earlier one."""
    kept: list[Path] = []
    for file in files:
        namesakes = [other for other in kept if other.name.lower() == file.name.lower()]
        if not any(filecmp.cmp(file, other, shallow=False) for other in namesakes):
            kept.append(file)
    return kept


def split_in_name(path: Path) -> str | None:
    words = re.split(r"[^a-z]+", path.stem.lower())
    return next((_SPLITS[word] for word in words if word in _SPLITS), None)


def check_one_file_per_split(files: list[Path]) -> None:
    by_split: dict[str, Path] = {}
    for file in files:
        split = split_in_name(file)
        if split in by_split:
            raise ValueError(f"{by_split[split]} and {file} both hold the {split} split; move one of them elsewhere")
        if split:
            by_split[split] = file


def files_under(folder: Path) -> list[Path]:
    """Every file, less the hidden ones that macOS leaves in archives. Linked folders are followed, once each."""
    files: list[Path] = []
    visited: set[Path] = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        resolved = Path(parent).resolve()
        if resolved in visited:
            subfolders.clear()
            continue
        visited.add(resolved)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files)
