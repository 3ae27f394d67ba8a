"""What every table reader gives, and how a header is told from a title."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from modeling_shared.pictures import is_blank
from modeling_shared.post_error import PostError

MAX_ROWS_ABOVE_HEADER = 50


@dataclass(frozen=True)
class TableOptions:
    """
    Args:
        needed: the table must have at least one of these columns.
        known: more names by which to recognise its header.
        quoted: False for a tab-separated file that is known to use no quoting.
    """

    needed: Sequence[str]
    known: Sequence[str] = ()
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    quoted: bool = True

    def header_score(self, cells: Iterable[Any]) -> int:
        names = {fold(str(cell)) for cell in cells}
        has_needed = names & set(map(fold, self.needed))
        return len(has_needed | (names & set(map(fold, self.known)))) if has_needed else 0

    def no_header(self, path: Path, first_row: Iterable[Any]) -> ValueError:
        seen = ", ".join(str(cell) for cell in first_row if not is_blank(cell))[:200]
        if not seen:
            return ValueError(f"{path} is empty")
        wanted = " or ".join(repr(name) for name in self.needed)
        return ValueError(
            f"{path} has no column named {wanted}; it starts with: {seen}. The --*-column flags name others"
        )


@dataclass
class Record:
    origin: str
    cells: dict[str, Any]
    # Why the row could not be read, where it could not.
    problem: str | None = None
    # Set by datasets of several files: the split, and the folder that image paths start from.
    split: str | None = None
    folder: Path = field(default_factory=Path)

    def name_of(self, column: str) -> str | None:
        """How this record spells a column's name."""
        names = [name for name in self.cells if fold(name) == fold(column)]
        if len(names) > 1 and column not in names:
            raise ValueError(f"{self.origin}: {' and '.join(map(repr, names))} could both be the {column} column")
        return column if column in names else next(iter(names), None)

    def get(self, *columns: str) -> Any:
        """The value in the first of these columns that there is, in any letter case."""
        for column in columns:
            if (name := self.name_of(column)) is not None:
                return self.cells[name]
        return None

    def string(self, *columns: str) -> str | None:
        """The value as it was written; None for an empty cell."""
        value = self.get(*columns)
        if is_blank(value):
            return None
        if isinstance(value, list | dict | bytes):
            raise PostError(f"column {columns[0]!r} holds a {type(value).__name__}, not text")
        if isinstance(value, float) and abs(value) >= 1e15:
            raise PostError(f"{columns[0]} {value:.0f} was saved as a number and has lost digits; save it as text")
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    def check(self) -> None:
        if self.problem:
            raise PostError(self.problem)


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold().replace(" ", "_")


def records_under(
    header: Sequence[Any], rows: Iterable[tuple[str, Sequence[Any]] | Record], options: TableOptions, path: Path
) -> Iterator[Record]:
    """Join (origin, cells) rows to their header. Empty rows are passed over; short ones are padded."""
    names = _column_names(header, options, path)
    unnamed = {name for name, cell in zip(names, header, strict=True) if is_blank(cell)}
    for item in rows:
        if isinstance(item, Record):  # Already known to be unreadable.
            yield item
            continue
        origin, row = item
        if all(map(is_blank, row)):
            continue
        cells = dict(zip(names, [*row, *[""] * (len(names) - len(row))], strict=False))
        record = Record(origin, {name: v for name, v in cells.items() if not (name in unnamed and is_blank(v))})
        if not all(map(is_blank, row[len(names) :])):
            record.problem = f"{len(row)} cells under {len(names)} column names; quote a text that holds the separator"
        yield record


def _column_names(header: Sequence[Any], options: TableOptions, path: Path) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = f"column_{number}" if is_blank(cell) else str(cell).strip()
        if name in names:
            if fold(name) in map(fold, [*options.needed, *options.known]):
                raise ValueError(f"{path} has two columns named {name!r}")
            name = f"{name}_{number}"
        names.append(name)
    return names
