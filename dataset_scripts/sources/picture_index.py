"""Find a benchmark's pictures by name, wherever its download put them."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import FAKE, REAL

from .archives import is_archive, is_named_for_pictures, list_archive
from .benchmark_files import Download, files_under

PICTURE_EXTENSIONS = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".avif"}
# rumor_images, fakes, real_release_all_picture and the like, but not a project's folder such as fake-news.
_FOLDER_ENDING = r"s?([-_ ](images?|imgs?|pictures?|release_all_picture))?"
_FOLDER_LABELS = {rf"(fake|rumou?r){_FOLDER_ENDING}": FAKE, rf"(real|non[-_]?rumou?r){_FOLDER_ENDING}": REAL}


class PictureIndex:
    """The picture files of a download, by name without folder, extension or letter case.

    Args:
        rename: gives one spelling to names that the benchmark's releases spell in several ways.
    """

    def __init__(self, download: Download, rename: Callable[[str], str] | None = None) -> None:
        self._rename = rename
        self._pictures: dict[Path, Picture | None] = {}
        root = download.images or (download.path if download.path.is_dir() else download.path.parent)
        files = download.files if root == download.path else files_under(root)
        self.archives = sorted({file for file in (*download.files, *files) if is_archive(file)})

        picture_files = [file for file in files if file.suffix.lower() in PICTURE_EXTENSIONS]
        if download.images and not picture_files:
            raise self._empty_folder_error(download.images, "is empty or missing")
        self._check_image_folders(root, picture_files)
        self._by_key: dict[str, list[Path]] = {}
        for file in picture_files:
            self._by_key.setdefault(self.key(file.name), []).append(file)

    def key(self, name: str) -> str:
        """What a picture's name, path or URL has in common with its file."""
        path = as_path(name)
        stem = path.stem.strip() if path.suffix in PICTURE_EXTENSIONS else path.name
        return self._rename(stem) if self._rename else stem

    def files(self, name: str) -> list[Path]:
        return self._by_key.get(self.key(name), [])

    def read(self, file: Path) -> Picture | None:
        if file not in self._pictures:
            self._pictures[file] = Picture.of(file)
        return self._pictures[file]

    def still_packed(self, missing: set[str], guess: bool) -> list[Path]:
        """The archives that hold any of these pictures. With `guess`, one that cannot be listed goes by its name."""
        missing_keys = {self.key(name) for name in missing}
        packed = []
        for archive in self.archives:
            members = list_archive(archive)
            if members is None:
                holds_some = guess and is_named_for_pictures(archive)
            else:
                pictures = [member for member in members if _is_picture(member)]
                holds_some = any(self.key(member) in missing_keys for member in pictures)
            if holds_some:
                packed.append(archive)
        return packed

    def _check_image_folders(self, root: Path, picture_files: list[Path]) -> None:
        with_pictures: set[Path] = set()
        for folder in {file.parent for file in picture_files}:
            with_pictures.update([folder, *folder.parents])
        for folder in sorted(root.iterdir()):
            if folder.is_dir() and "image" in folder.name.lower() and folder not in with_pictures:
                raise self._empty_folder_error(folder, "holds no pictures; fill it, or remove it")

    def _empty_folder_error(self, folder: Path, problem: str) -> ValueError:
        packed = [str(archive) for archive in self.archives if archive.is_relative_to(folder)]
        if packed:
            return ValueError(f"the pictures in {folder} are still packed; unpack {', '.join(packed)}")
        return ValueError(f"the image folder {folder} {problem}")


def as_path(name: str) -> PurePosixPath:
    """A name, URL, or path of any system, as a lower-case path."""
    without_query = name.partition("?")[0]
    return PurePosixPath(without_query.strip().replace("\\", "/").lower())


def label_of_folder(name: str) -> int | None:
    """The label that a folder's name gives the pictures in it, if any."""
    for pattern, label in _FOLDER_LABELS.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return label
    return None


def _is_picture(name: str) -> bool:
    return as_path(name).suffix in PICTURE_EXTENSIONS
