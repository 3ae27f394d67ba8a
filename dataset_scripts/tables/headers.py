"""Find a table's header under any title, and join the rows to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from modeling_shared.posts.values import is_blank

from .errors import TableError
from .records import Record, TableOptions, fold, numbered_column

MAX_ROWS_ABOVE_HEADER = 50
_NUMBER_OR_DATE = re.compile(r"\W*+\d[\W\d]*+")

Cells = Sequence[object]


def find_header(rows: Sequence[Cells], options: TableOptions) -> int | None:
    """The header's place among a table's first rows."""
    places = [place for place, row in enumerate(rows) if _could_be_header(row, rows[:place], options)]
    if not places:
        return None
    if count_filled(rows[places[0]]) == 1:  # It may be a title that happens to be a column's name.
        return next((place for place in places if options.header_score(rows[place]) > 1), places[0])
    return places[0]


def records_under(
    header: Cells | None, rows: Iterable[tuple[str, Cells]], options: TableOptions, path: Path
) -> Iterator[Record]:
    """Join (origin, cells) rows to their header, if there is one. Empty rows are passed over; short ones are padded."""
    names = _column_names(header or [], options, path)
    unnamed = {name for name, cell in zip(names, header or [], strict=True) if is_blank(cell)}
    for origin, row in rows:
        if not count_filled(row):
            continue
        if not names:
            names = [numbered_column(number) for number in range(1, len(row) + 1)]
        padded = [*row, *[""] * (len(names) - len(row))]
        cells = {
            name: cell for name, cell in zip(names, padded, strict=False) if name not in unnamed or not is_blank(cell)
        }
        record = Record(origin, cells)
        if count_filled(row[len(names) :]):
            record.problem = f"{len(row)} cells under {len(names)} column names; quote a text that holds the separator"
        yield record


def count_filled(row: Cells) -> int:
    return sum(not is_blank(cell) for cell in row)


def _could_be_header(row: Cells, above: Sequence[Cells], options: TableOptions) -> bool:
    """A cell such as "text" also occurs in data. So below other rows, a header must show that those are a title."""
    score = options.header_score(row)
    widths_above = [width for width in map(count_filled, above) if width]
    if not score or not widths_above:
        return bool(score)
    if any(_NUMBER_OR_DATE.fullmatch(str(cell)) for cell in row):
        return False
    if score > 1 or count_filled(row) > max(widths_above):
        return True
    is_one_column = max(widths_above) == 1
    return is_one_column and (len(widths_above) == 1 or not count_filled(above[-1]))


def _column_names(header: Cells, options: TableOptions, path: Path) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = numbered_column(number) if is_blank(cell) else str(cell).strip()
        if name in names and fold(name) in map(fold, [*options.needed, *options.known]):
            raise TableError(path, f"has two columns named {name!r}", edit="rename one")
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
