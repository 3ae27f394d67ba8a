"""Give the posts of one file their pictures, and check that the file and the pictures agree."""

import re
from collections import Counter
from pathlib import Path

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import UNLABELLED

from ..corpus import Corpus
from .picture_index import PictureIndex, as_path, label_of_folder

MISSING_NOTE = "name a picture or video that is not in the download"
SEVERAL_NOTE = "name several pictures; the first that is there is kept"
OTHER_FOLDER_NOTE = "have their picture in the other label's folder, and keep their own label"


class PostPictures:
    """Call `find` for each post of `source`, then `check` once.

    Args:
        folder: the folder in which this file's pictures are expected. It settles between files of one name.
    """

    def __init__(self, index: PictureIndex, source: Path, corpus: Corpus, folder: str = "") -> None:
        self._index = index
        self._source = source
        self._corpus = corpus
        self._folder = folder
        self._missing: set[str] = set()
        # Posts, by label.
        self._naming_a_picture: Counter[int] = Counter()
        self._with_a_picture: Counter[int] = Counter()
        # Posts whose picture is in a folder that stands for a label.
        self._agreeing = 0
        self._contradicting = 0

    def find(self, names: list[str], label: int, note_missing: bool = True) -> Picture | None:
        """The first of these names, paths or URLs that is here. Releases have lost many, so None is no error."""
        if not names:
            return None
        self._naming_a_picture[label] += 1
        name = next((name for name in names if self.has(name)), names[0])
        files = self._index.files(name)
        self._compare_with_folder(name, files, label)
        if not files:
            self._missing.update(names)
            if note_missing:
                self._corpus.notes[MISSING_NOTE] += 1
            return None
        self._with_a_picture[label] += 1
        if len(names) > 1:
            self._corpus.notes[SEVERAL_NOTE] += 1
        return self._index.read(max(files, key=lambda file: self._fit(file, name, label)))

    def has(self, name: str) -> bool:
        return bool(self._index.files(name))

    def all_missing(self) -> bool:
        """Whether the posts so far name pictures, and not one is here."""
        return bool(self._missing) and not self._with_a_picture.total()

    def check(self) -> None:
        """Stop if the pictures are still in an archive, or if most of them contradict their posts' labels."""
        if self._missing:
            a_label_has_none = any(not self._with_a_picture[label] for label in self._naming_a_picture)
            packed = self._index.still_packed(self._missing, guess=a_label_has_none)
            if packed:
                archives = ", ".join(map(str, packed))
                raise ValueError(
                    f"pictures of {self._source} are missing, and archives are not read; unpack {archives}. "
                    "To go without those pictures, move the archive elsewhere"
                )
        if self._contradicting > self._agreeing:
            compared = self._contradicting + self._agreeing
            raise ValueError(
                f"{self._source}: {self._contradicting:,} of {compared:,} labels contradict their picture's folder. "
                "Either this copy has fake and real swapped, or its pictures are in the wrong folders; "
                "swap the labels back, or move the pictures"
            )
        if self._contradicting:
            self._corpus.notes[OTHER_FOLDER_NOTE] += self._contradicting

    def _compare_with_folder(self, name: str, files: list[Path], label: int) -> None:
        # A folder that the post itself names counts even when the picture is lost.
        folder_labels = {label_of_folder(as_path(name).parent.name)} - {None}
        if not folder_labels:
            folder_labels = {label_of_folder(file.parent.name) for file in files} - {None}
        # A name that is in both labels' folders says nothing.
        if len(folder_labels) != 1 or label == UNLABELLED:
            return
        if label in folder_labels:
            self._agreeing += 1
        else:
            self._contradicting += 1

    def _fit(self, file: Path, name: str, label: int) -> tuple[bool, bool, bool, int]:
        """How well one of several files of a name suits a post, with the weightiest sign first."""
        written = as_path(name)
        in_named_folder = file.parent.name.lower() in (written.parent.name, self._folder)
        in_labels_folder = label_of_folder(file.parent.name) == label
        same_extension = file.suffix.lower() == written.suffix
        shared_folders = set(file.absolute().parents) & set(self._source.absolute().parents)
        return in_named_folder, in_labels_folder, same_extension, len(shared_folders)


def picture_names(cell: object) -> list[str]:
    """The names in a list, in a list as Python prints it, or in a text that joins them with `|` or commas."""
    if isinstance(cell, list):
        parts = [str(part) for part in cell if part is not None]
    elif isinstance(cell, str | int):
        parts = re.split(r"[|,]", str(cell))
    else:
        return []
    names = [part.strip(" \t\r\n[]'\"") for part in parts]
    # Weibo ends every list with "null".
    return [name for name in names if name not in ("", "null")]
