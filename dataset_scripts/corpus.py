"""A dataset in memory. Pictures stay on disk until they are needed."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import UNLABELLED, Post, clean_text
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import repair_surrogates

SPLITS = ("train", "validation", "test")


@dataclass(slots=True)
class Row:
    id: str
    text: str
    picture: Picture | None = None
    label: int = UNLABELLED
    event: str | None = None
    domain: str | None = None
    split: str | None = None
    # The teacher's columns, and those that the user asked to keep.
    columns: dict[str, Any] = field(default_factory=dict)
    # In training on several datasets: which one the row is from, and how much it counts.
    dataset: str = ""
    weight: float = 1.0
    # In training: its label is the teacher's verdict, since no person gave one.
    is_guess: bool = False
    # Known only while preparing: the place in the source, the time as written, and the source's other cells.
    origin: str = ""
    time: Any = None
    unstored: dict[str, Any] = field(default_factory=dict)
    # The text that was last cleaned, and the result. Training asks for it dozens of times.
    _cleaned: tuple[str, str] = field(default=("", ""), init=False, repr=False, compare=False)

    def post(self) -> Post:
        if self._cleaned[0] != self.text:
            self._cleaned = (self.text, clean_text(self.text))
        return Post(self._cleaned[1], self.picture)


@dataclass
class Corpus:
    rows: list[Row] = field(default_factory=list)
    # What the card records: the source, the split, the teacher.
    about: dict[str, Any] = field(default_factory=dict)
    # (origin, reason) for each row that could not be kept.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    # How many rows each remark applies to.
    notes: Counter[str] = field(default_factory=Counter)
    _spool: tempfile.TemporaryDirectory[str] | None = None

    def split(self, name: str) -> list[Row]:
        return [row for row in self.rows if row.split == name]

    @contextmanager
    def reading(self, origin: str) -> Iterator[None]:
        """Catch a PostError raised in this block, and record the post as left out."""
        try:
            yield
        except PostError as error:
            self.left_out.append((origin, str(error)))

    def add(self, row: Row) -> None:
        Post.of(row.text, row.picture)  # Raises PostError if this is no usable post.
        row.text = repair_surrogates(row.text)
        row.picture = self.spool(row.picture)
        self.rows.append(row)

    def spool(self, picture: Picture | None) -> Picture | None:
        """The same picture, moved from memory to a file that lasts as long as this corpus."""
        if picture is None or not isinstance(picture.source, bytes):
            return picture
        self._spool = self._spool or tempfile.TemporaryDirectory(prefix="fake-news-")
        path = Path(self._spool.name, picture.digest)
        if not path.exists():
            path.write_bytes(picture.source)
        return Picture(picture.digest, path)

    def __del__(self) -> None:
        if self._spool:
            self._spool.cleanup()
