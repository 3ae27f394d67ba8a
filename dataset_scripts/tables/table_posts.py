"""The posts in a user's table: which column is which, and which pictures may be read."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import images_of
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank, is_inline, is_url

from .errors import TableError
from .exports import undo_meta_escaping
from .reading import is_json, locate_table, read_table
from .records import Record, TableOptions, numbered_column

# A role, and the names that its column has unless the user gives another.
ROLES = {
    "id": ("id",),
    "text": ("text",),
    "image": ("image", "images", "file_name"),
    "label": ("label",),
    "event": ("event",),
    "domain": ("domain",),
    "time": ("time", "timestamp", "date", "created_at"),
    "split": ("split",),
}
MAX_PATH_CHARACTERS = 4096


@dataclass
class PostTable:
    """
    Args:
        columns: by role, the columns that have other names. Without a header, their numbers from 1.
        images: the folder that pictures' paths start from, if not the table's own.
        roles: by role, the usual names of its column.
    """

    source: str | Path
    columns: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None
    sheet: str | None = None
    images: Path | None = None
    allow_outside_paths: bool = False
    allow_urls: bool = False
    has_header: bool = True
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=ROLES.copy)

    def __post_init__(self) -> None:
        self.path = locate_table(self.source)
        if not self.has_header:
            self.columns = _numbered_columns(self.columns)
        self.root = self._picture_root()
        self._read_picture = lru_cache(maxsize=10_000)(self._read_picture_file)
        self._fetch_picture = lru_cache(maxsize=32)(self._download_picture)

    def names(self, role: str) -> tuple[str, ...]:
        return (self.columns[role],) if role in self.columns else self.roles.get(role, (role,))

    def records(self) -> Iterator[Record]:
        needed = self.names("text") if "text" in self.columns else (*self.names("text"), *self.names("image"))
        known = [name for role in {*self.roles, *self.columns} for name in self.names(role)]
        options = TableOptions(needed, known, self.encoding, self.sheet, has_header=self.has_header)
        unseen = set(self.columns.values())
        text_like: list[str] = []
        has_text = False
        for record in read_table(self.path, options):
            unseen = {name for name in unseen if not record.has(name)}
            has_text = has_text or any(map(record.has, self.names("text")))
            if not has_text:
                text_like = text_like or record.text_like_columns()
            yield record
        if unseen:
            raise TableError(self.path, f"has no column named {unseen.pop()!r}")
        if text_like and not has_text:  # Scoring the pictures alone would be a wrong result in silence.
            edit = f"if it is {text_like[0]!r}, rename it"
            raise TableError(self.path, "has no column named 'text'", edit, flag="say so with --text-column")

    def text(self, record: Record) -> str:
        value = record.get(*self.names("text"))
        if not isinstance(value, str):
            return record.string(*self.names("text")) or ""
        return undo_meta_escaping(value) if is_json(record.file) else value

    def pictures(self, record: Record) -> list[Picture]:
        cells = images_of({"image": self.picture_cells(record)})
        return [picture for cell in cells if (picture := self.picture_in(cell, record))]

    def picture_in(self, cell: object, record: Record) -> Picture | None:
        """`cell` is one of the record's `picture_cells`."""
        if isinstance(cell, Mapping):  # As `datasets` stores one.
            cell = cell.get("bytes") or cell.get("path")
        if not isinstance(cell, str) or is_inline(cell):
            return Picture.of(cell)
        if is_url(cell):
            return self._fetch_picture(cell.strip())
        return self._read_picture(self._picture_folder(record), cell.strip())

    def picture_cells(self, record: Record) -> list[object]:
        """A path, URL or embedded picture for each of the post's pictures."""
        cell = record.get(*self.names("image"))
        if isinstance(cell, list):
            parts = cell
        elif isinstance(cell, str) and is_inline(cell):
            parts = [cell]
        # Unlike Path.exists, this takes any string.
        elif isinstance(cell, str) and not os.path.exists(self._picture_folder(record) / cell.strip()):  # noqa: PTH110
            parts = _listed_names(cell)
        else:
            parts = [cell]
        return [part for part in parts if not is_blank(part)]

    def _picture_folder(self, record: Record) -> Path:
        return self.images or record.file.parent

    def _picture_root(self) -> Path:
        """Pictures outside this folder are not read."""
        table_folder = self.path if self.path.is_dir() else self.path.parent
        root = (self.images or table_folder).resolve()
        # The files of a download are links into its repo's folder in the cache.
        is_download = root.is_relative_to(Path(HF_HUB_CACHE).resolve()) and root.parent.name == "snapshots"
        return root.parent.parent if is_download else root

    def _download_picture(self, url: str) -> Picture | None:
        if not self.allow_urls:
            raise PostError(f"image {url} is a URL, which is fetched only with --allow-urls")
        from .downloads import download_picture  # Late: few tables need an HTTP client.

        return Picture.of(download_picture(url))

    def _read_picture_file(self, folder: Path, name: str) -> Picture | None:
        if "\0" in name or len(name) > MAX_PATH_CHARACTERS:
            raise PostError(f"image {name[:60]!r} is not a path")
        path = folder / name.replace("\\", "/")
        if not self.allow_outside_paths and not Path(os.path.realpath(path)).is_relative_to(self.root):
            raise PostError(f"image {name} is outside the table's folder; it is read only with --allow-outside-paths")
        return Picture.of(path)


def _listed_names(cell: str) -> list[str]:
    """In a list as Python or JSON writes it, or between bars, line breaks, semicolons, or commas after a suffix."""
    if re.fullmatch(r"\s*\[\s*([\"'].*)?\]\s*", cell, re.DOTALL):
        return [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)]
    if is_url(cell):
        return re.split(r"[|\n]|[;, ]+(?=https?://)", cell)
    return re.split(r"[|\n;]|(?<=\.\w{3}),|(?<=\.\w{4}),", cell)


def _numbered_columns(columns: dict[str, str]) -> dict[str, str]:
    if not columns.keys() & {"text", "image"}:
        raise ValueError("with --no-header, say which column has the posts, as in --text-column 1")
    return {role: column_name(name, has_header=False) for role, name in columns.items()}


def column_name(given: str, has_header: bool) -> str:
    """The name under which a record has a column that the user names, or in a table with no header numbers."""
    return numbered_column(int(given)) if given.isdecimal() and not has_header else given
