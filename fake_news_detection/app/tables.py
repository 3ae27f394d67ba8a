"""A table whose pictures were uploaded with it, and a first look at its columns."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from gradio_client.utils import strip_invalid_filename_characters

from dataset_scripts.tables.errors import TableError
from dataset_scripts.tables.records import Record, numbered_column
from dataset_scripts.tables.table_posts import ROLES, PostTable
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

from .uploads import Uploads

PREVIEWED_ROWS = 200
SHOWN_ROWS = 3
_OTHER_TEXT_NAMES = ("content", "body", "post", "tweet", "message", "caption", "claim", "title", "正文", "内容")


class Upload(NamedTuple):
    name: str
    digest: str


class UploadedTable(PostTable):
    """No cell can name any file but those uploaded."""

    def __init__(self, path: Path, pictures: Sequence[Upload], uploads: Uploads, columns: Mapping[str, str]) -> None:
        super().__init__(path, dict(columns))
        self.uploads = uploads
        self.digests: dict[str, set[str]] = {}
        for name, digest in pictures:
            self.digests.setdefault(_upload_name(name), set()).add(digest)
        self.paths_by_name: dict[str, set[tuple[str, ...]]] | None = None

    def picture_cells(self, record: Record) -> list[object]:
        cell = record.get(*self.names("image"))
        return [cell] if isinstance(cell, str) and _is_one_name(cell, self.digests) else super().picture_cells(record)

    def _download_picture(self, url: str) -> Picture | None:
        raise PostError(f"image {url} is a URL, which the app does not fetch; upload the picture")

    def _read_picture_file(self, folder: Path, name: str) -> Picture | None:
        digests = self.digests.get(_upload_name(name), set())
        if not digests:
            raise PostError(f"image {name} was not uploaded")
        if len(digests) > 1 or len(self._paths_named(name)) > 1:
            raise PostError(f"several pictures have a name like {PureWindowsPath(name).name}; give each its own")
        (digest,) = digests
        return Picture(digest, self.uploads.path(digest))

    def _paths_named(self, name: str) -> set[tuple[str, ...]]:
        """A browser sends a file's name without its folder, so two of the table's paths may fit one upload."""
        if self.paths_by_name is None:
            self.paths_by_name = {}
            for record in self.records():
                for cell in filter(lambda cell: isinstance(cell, str), self.picture_cells(record)):
                    parts = PureWindowsPath(str(cell).strip().casefold()).parts
                    self.paths_by_name.setdefault(_upload_name(str(cell)), set()).add(parts)
        return self.paths_by_name.get(_upload_name(name), set())


@contextmanager
def opened(table: Upload, uploads: Uploads) -> Iterator[Path]:
    """The file under its own name, whose ending gives its format. Errors name no folder and no command-line flag."""
    name = strip_invalid_filename_characters(PureWindowsPath(table.name).name).lstrip(".") or "table"
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield shutil.copyfile(uploads.path(table.digest), Path(folder, name))
        except TableError as error:
            raise TableError(Path(error.path.name), error.cause, error.edit) from None
        except ValueError as error:
            raise ValueError(without_flags(str(error))) from None


def without_flags(message: str) -> str:
    """Less its last clauses, where they offer a flag of the command line."""
    return re.sub(r"; [^;]* --[a-z].*", "", message)


def preview(path: Path) -> dict[str, Any]:
    """Its "columns", their first cells as "samples", and a "guess" at the column for "id", "text" and "image"."""
    records = _first_records(path)
    if not records:
        raise TableError(path, "has no rows")
    names = list(dict.fromkeys(name for record in records for name in record.cells))
    samples = {name: [str(one.cells[name]) for one in records if not is_blank(one.cells.get(name))] for name in names}

    def named(role: str) -> list[str]:
        return [name for record in records for name in map(record.name_of, ROLES[role]) if name]

    pictures = named("image") + [name for record in records for name in record.picture_like_columns()]
    by_length = sorted(names, key=lambda name: -sum(map(len, samples[name])))
    texts = named("text") + [name for name in (*records[0].text_like_columns(), *by_length) if name not in pictures]
    guess = {
        role: next(iter(found), None) for role, found in {"id": named("id"), "text": texts, "image": pictures}.items()
    }
    shown = {name: [cell[:120] for cell in cells[:SHOWN_ROWS]] for name, cells in samples.items()}
    return {"columns": names, "samples": shown, "guess": guess}


def _first_records(path: Path) -> list[Record]:
    """Where no column has a name that we know, the header is the first of the fullest rows."""
    with suppress(TableError):
        table = PostTable(path, roles=ROLES | {"text": (*ROLES["text"], *_OTHER_TEXT_NAMES)})
        return list(islice(table.records(), PREVIEWED_ROWS))
    rows = list(islice(PostTable(path, {"text": "1"}, has_header=False).records(), PREVIEWED_ROWS))
    if not rows or not rows[0].has(numbered_column(1)):
        return rows
    header = max(rows[:20], key=lambda row: sum(not is_blank(cell) for cell in row.cells.values()))
    if len(header.cells) == 1:  # It may be a remark above the table, which hides how its cells are separated.
        raise TableError(path, "has no header that can be told from its other lines", "name the posts' column 'text'")
    first_name = next(str(cell) for cell in header.cells.values() if not is_blank(cell))
    return list(islice(PostTable(path, {"text": first_name.strip()}).records(), PREVIEWED_ROWS))


def _is_one_name(cell: str, uploaded: Mapping[str, object]) -> bool:
    """A file's own name may hold a semicolon or a comma."""
    return "|" not in cell and "/" not in cell and "\\" not in cell and _upload_name(cell) in uploaded


def _upload_name(path: str) -> str:
    """As Gradio stores it, in any letter case."""
    return strip_invalid_filename_characters(PureWindowsPath(path.strip()).name).casefold()
