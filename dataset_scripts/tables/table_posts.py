"""The posts in a user's table: which column is which, and which pictures may be read."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HUB_CACHE

from modeling_shared.pictures import Picture, is_blank, is_url
from modeling_shared.post_error import PostError

from .downloads import download_picture
from .reading import locate_table, read_table
from .records import Record, TableOptions, fold

# A role, and the names that its column has unless the user gives another.
ROLES = {
    "id": ("id",),
    "text": ("text",),
    "image": ("image", "file_name"),
    "label": ("label",),
    "event": ("event",),
    "domain": ("domain",),
    "time": ("time", "timestamp", "date"),
    "split": ("split",),
}
_TEXT_LIKE = re.compile(r"text|body|content|caption|claim|title|headline|message|^tweet$|^post$|正文|内容|文本")


@dataclass
class PostTable:
    source: str | Path
    columns: dict[str, str] = field(default_factory=dict)
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    images: Path | None = None
    allow_outside_paths: bool = False
    allow_urls: bool = False

    def __post_init__(self) -> None:
        self.path = locate_table(self.source)
        root = (self.images or (self.path if self.path.is_dir() else self.path.parent)).resolve()
        # The files of a download are links into its repo's folder in the cache.
        is_download = root.is_relative_to(Path(HF_HUB_CACHE).resolve()) and root.parent.name == "snapshots"
        self.root = root.parent.parent if is_download else root
        self._read_picture = lru_cache(maxsize=10_000)(self._read_picture_file)
        self._download = lru_cache(maxsize=16)(download_picture)

    def names(self, role: str) -> tuple[str, ...]:
        return (self.columns[role],) if role in self.columns else ROLES[role]

    def records(self) -> Iterator[Record]:
        known = [name for role in ROLES for name in self.names(role)]
        needed = self.names("text") if "text" in self.columns else (*self.names("text"), *self.names("image"))
        unseen = set(self.columns.values())
        others: list[str] = []
        has_text = False
        for record in read_table(self.path, TableOptions(needed, known, self.encoding, self.sheet)):
            if unseen and record.cells:
                unseen = {name for name in unseen if record.name_of(name) is None}
            has_text = has_text or record.name_of(self.names("text")[0]) is not None
            others = others or [name for name in record.cells if _TEXT_LIKE.search(fold(name))]
            yield record
        if others and not has_text:  # Scoring the pictures alone would be a wrong result in silence.
            raise ValueError(
                f"{self.source} has no column named 'text'; if it is {others[0]!r}, say so with --text-column"
            )
        if unseen:
            raise ValueError(f"{self.source} has no column named {unseen.pop()!r}")

    def text(self, record: Record) -> str:
        value = record.get(*self.names("text"))
        return value if isinstance(value, str) else record.string(*self.names("text")) or ""

    def picture(self, record: Record) -> tuple[Picture | None, int]:
        """The post's first picture, and how many it has."""
        cell = record.get(*self.names("image"))
        values = [value for value in self._split(cell, record) if not is_blank(value)]
        if not values:
            return None, 0
        value = values[0].get("bytes") or values[0].get("path") if isinstance(values[0], Mapping) else values[0]
        if not isinstance(value, str):
            return Picture.of(value), len(values)
        if is_url(value):
            if not self.allow_urls:
                raise PostError(f"image {value} is a URL, which is fetched only with --allow-urls")
            return Picture.of(self._download(value.strip())), len(values)
        return self._read_picture(self.images or record.folder, value.strip()), len(values)

    def _split(self, cell: Any, record: Record) -> list[Any]:
        if isinstance(cell, list):
            return cell
        if isinstance(cell, str) and not os.path.exists((self.images or record.folder) / cell.strip()):  # noqa: PTH110
            return cell.replace("\n", "|").replace(";", ";" if is_url(cell) else "|").split("|")
        return [cell]

    def _read_picture_file(self, folder: Path, name: str) -> Picture | None:
        path = folder / name.replace("\\", "/")
        if "\0" in name or len(name) > 4096:
            raise PostError(f"image {name[:60]!r} is not a path")
        if not self.allow_outside_paths and not Path(os.path.realpath(path)).is_relative_to(self.root):
            raise PostError(f"image {name} is outside the table's folder; it is read only with --allow-outside-paths")
        return Picture.of(path)
