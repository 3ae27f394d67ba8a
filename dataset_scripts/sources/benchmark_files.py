"""What the benchmark readers share: finding files, and pictures by name, wherever the download put them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from modeling_shared.pictures import Picture
from modeling_shared.post_error import PostError

from ..corpus import Corpus

PICTURE_EXTENSIONS = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".avif"}


class Download:
    """The files under a benchmark's folder. Pictures are under it too, or under `images`."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        if not path.exists():
            raise FileNotFoundError(f"{path} was not found")
        self.path = path
        self.files = _walk(path) if path.is_dir() else [path]
        self.pictures_root = images or (path if path.is_dir() else path.parent)
        candidates = self.files if self.pictures_root == path else _walk(self.pictures_root)
        self.picture_files = [file for file in candidates if file.suffix.lower() in PICTURE_EXTENSIONS]
        if images and not self.picture_files:
            raise ValueError(f"the image folder {images} is empty or missing")
        self._check_image_folders()
        self._by_name: dict[str, list[Path]] = {}
        for file in self.picture_files:
            self._by_name.setdefault(file.stem.strip().lower(), []).append(file)
        self._read: dict[Path, Picture | None] = {}

    def find(self, pattern: str) -> list[Path]:
        """The files whose name matches, in any letter case."""
        return [file for file in self.files if re.fullmatch(pattern, file.name, re.IGNORECASE)]

    def not_found(self, expected: str) -> FileNotFoundError:
        return FileNotFoundError(f"{self.path} does not hold {expected}")

    def picture(self, names: Iterable[str], folder: str = "") -> Picture | None:
        """The first of these names, paths or URLs that is here. `folder` settles between files of one name."""
        for name in names:
            name = name.strip().replace("\\", "/").rpartition("/")[2].lower()
            stem = Path(name).stem if Path(name).suffix in PICTURE_EXTENSIONS else name
            if files := self._by_name.get(stem):
                file = next((file for file in files if file.parent.name.lower() == folder), files[0])
                if file not in self._read:
                    self._read[file] = Picture.of(file)
                return self._read[file]
        return None

    def picture_if_here(self, names: list[str], corpus: Corpus, folder: str = "") -> Picture | None:
        """For releases in which many pictures are lost: the post is kept as text, and counted."""
        names = [name for name in names if name.strip() not in ("", "null")]
        picture = self.picture(names, folder)
        if names and picture is None:
            corpus.notes["name a picture or video that is not in the download"] += 1
        elif len(names) > 1:
            corpus.notes["name several pictures; the first that is there is kept"] += 1
        return picture

    def picture_or_error(self, name: str, folder: str) -> Picture:
        if picture := self.picture([name], folder):
            return picture
        raise PostError(f"image {name} was not found in {folder}")

    def _check_image_folders(self) -> None:
        if not self.pictures_root.is_dir():
            return
        holding = {
            parent for folder in {file.parent for file in self.picture_files} for parent in (folder, *folder.parents)
        }
        for folder in sorted(self.pictures_root.iterdir()):
            if folder.is_dir() and "image" in folder.name.lower() and folder not in holding:
                raise ValueError(f"the image folder {folder} holds no pictures; fill it, or remove it")


def split_in_name(path: Path) -> str | None:
    words = set(re.split(r"[^a-z]+", path.stem.lower()))
    names = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}
    return next((split for word, split in names.items() if word in words), None)


def _walk(folder: Path) -> list[Path]:
    """Every file, less the hidden ones that macOS leaves in archives. Linked folders are followed, once each."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [] if real in seen else [Path(parent, name) for name in names if not name.startswith(".")]
        seen.add(real)
    return sorted(files)
