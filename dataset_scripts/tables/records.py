"""What every table reader is told, and what it gives."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

from .errors import TableError

# A spreadsheet keeps 15 digits of a number.
LARGEST_EXACT_NUMBER = 1e15
_TEXT_LIKE = re.compile(r"text|body|content|caption|claim|title|headline|message|^tweet$|^post$|正文|内容|文本")
_PICTURE_NAME = re.compile(r"(?i)(?!.*://).{1,2000}\.(jpe?g|png|webp|gif|bmp|tiff?|avif|hei[cf])[\s'\"\]]*")


@dataclass(frozen=True)
class TableOptions:
    """
    Args:
        needed: the table must have at least one of these columns. The first is the best sign of the right table.
        known: more names by which to recognise its header.
        encoding: by default UTF-8, or what the file's byte-order mark says.
        quoted: False for a tab-separated file that is known to use no quoting.
        has_header: without one, the columns are named column_1, column_2 and so on.
    """

    needed: Sequence[str]
    known: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    quoted: bool = True
    has_header: bool = True

    def header_score(self, cells: Iterable[object]) -> int:
        """0 without a needed name. With one, 1 and the number of other known names."""
        names = {fold(str(cell)) for cell in cells}
        needed = {fold(name.partition(".")[0]) for name in self.needed} | set(map(fold, self.needed))
        if not names & needed:
            return 0
        return 1 + len((names - needed) & set(map(fold, self.known)))

    def missing_column(self, path: Path, first_row: Iterable[object]) -> TableError:
        seen = ", ".join(str(cell) for cell in first_row if not is_blank(cell))[:200]
        if not seen:
            return TableError(path, "is empty")
        wanted = " or ".join(repr(name) for name in self.needed)
        return TableError(
            path,
            f"has no column named {wanted}. It starts with: {seen}",
            edit="put that name in its header, on the first row",
            flag="name another with a --*-column flag; with --no-header, by its number",
        )


@dataclass
class Record:
    """One row of a table. A column is found in any letter case, and a dotted name reaches into a nested cell."""

    origin: str
    cells: dict[str, Any]
    # Why the row could not be read, where it could not.
    problem: str | None = None
    # The file that it is from, and that file's split in a dataset of several.
    file: Path = field(default_factory=Path)
    split: str | None = None
    # In JSON, the keys that lead to the list that holds it, as in "data.". A column's name may start with them.
    prefix: str = ""

    def name_of(self, column: str) -> str | None:
        """How this record spells the name of a column that is not nested."""
        if column in self.cells:
            return column
        wanted = (fold(column), fold(column).removeprefix(fold(self.prefix)))
        names = [name for name in self.cells if fold(name) in wanted]
        if len(names) > 1:
            raise ValueError(f"{self.origin}: {' and '.join(map(repr, names))} could both be the {column} column")
        return names[0] if names else None

    def has(self, column: str) -> bool:
        return bool(self._find(column))

    def get(self, *columns: str) -> Any:
        """The value in the first of these columns that there is."""
        for column in columns:
            if found := self._find(column):
                return found[0]
        return None

    def string(self, *columns: str) -> str | None:
        """The value as it was written; None for an empty cell."""
        value = self.get(*columns)
        if is_blank(value):
            return None
        if isinstance(value, list | dict | bytes):
            raise PostError(f"column {columns[0]!r} holds a {type(value).__name__}, not text")
        if isinstance(value, float) and abs(value) >= LARGEST_EXACT_NUMBER:
            raise PostError(f"{columns[0]} {value:.0f} was saved as a number and has lost digits; save it as text")
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return str(value)

    def check(self) -> None:
        if self.problem:
            raise PostError(self.problem)

    def text_like_columns(self) -> list[str]:
        """Those whose names suggest that they hold the post."""
        return [name for name in self.cells if _TEXT_LIKE.search(fold(name))]

    def picture_like_columns(self) -> list[str]:
        """Those that hold the name of a picture's file."""
        return [name for name, cell in self.cells.items() if isinstance(cell, str) and _PICTURE_NAME.fullmatch(cell)]

    def _find(self, column: str) -> list[Any]:
        """The column's value in a list, which is empty if there is no such column."""
        if (name := self.name_of(column)) is not None:
            return [self.cells[name]]
        if "." not in column:
            return []
        value: Any = self.cells
        for key in fold(column).removeprefix(fold(self.prefix)).split("."):
            children = dict(enumerate(value)) if isinstance(value, list) else value
            if not isinstance(children, dict):
                return []
            matches = [child for name, child in children.items() if fold(str(name)) == key]
            if not matches:
                return []
            value = matches[0]
        return [value]


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """A column's name, without the differences that do not count. No real one is long, though a cell may be."""
    return unicodedata.normalize("NFKC", name.strip()[:200]).casefold().replace(" ", "_")


def numbered_column(number: int) -> str:
    """The name of a column that has none. The first is number 1."""
    return f"column_{number}"
