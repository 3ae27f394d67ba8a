"""CSV and its relatives."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .errors import TableError
from .headers import MAX_ROWS_ABOVE_HEADER, count_filled, find_header, records_under
from .records import Record, TableOptions
from .text_files import lines_of, open_text

SEPARATORS = "\t;|,"
# A file of one column has no separator, and its commas are text.
NO_SEPARATOR = "\x1f"
MAX_CELL_CHARACTERS = 10_000_000


@dataclass
class Layout:
    path: Path
    encoding: str | None
    separator: str
    first_line: str  # The header, or in a file that has none its first row.
    lines_above_rows: int

    def first_cells(self) -> list[str]:
        return _split(self.first_line, self.separator)

    def rows(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line number, and its cells."""
        is_spaced = 0 < self.first_line.count(self.separator) == self.first_line.count(f"{self.separator} ")
        with open_text(self.path, self.encoding) as file:
            reader = csv.reader(
                islice(lines_of(file), self.lines_above_rows, None),
                delimiter=self.separator,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                skipinitialspace=is_spaced,
                strict=True,
            )
            line = self.lines_above_rows + 1
            try:
                for cells in reader:
                    yield line, cells
                    line = self.lines_above_rows + reader.line_num + 1
            except csv.Error as error:
                advice = 'put quotes around a text that has any, and double its own: "She said ""no"""'
                raise TableError(self.path, f"line {line}: {error}", edit=advice) from None


def read_delimited(path: Path, options: TableOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, options.encoding) as file:
        first_lines = islice(lines_of(file), MAX_ROWS_ABOVE_HEADER + 1)
        lines = [line[:MAX_CELL_CHARACTERS].rstrip("\r\n") for line in first_lines]
    layout = _layout_by_header(path, lines, options) if options.has_header else _layout_by_rows(path, lines, options)
    quoted = options.quoted and not _is_plain_tsv(layout)
    rows = ((f"{path.name} line {line}", cells) for line, cells in layout.rows(quoted))
    return records_under(layout.first_cells() if options.has_header else None, rows, options, path)


def _layout_by_header(path: Path, lines: list[str], options: TableOptions) -> Layout:
    """The separator is the one that shows a header with the most names that we know."""
    candidates = []
    for separator in SEPARATORS:
        rows = [_split(line, separator) for line in lines]
        if (place := find_header(rows, options)) is not None:
            header = rows[place]
            rank = (options.header_score(header), -place, len(header))
            found = separator if len(header) > 1 else NO_SEPARATOR
            candidates.append((rank, Layout(path, options.encoding, found, lines[place], place + 1)))
    if not candidates:
        raise options.missing_column(path, [line for line in lines if line.strip()][:1])
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _layout_by_rows(path: Path, lines: list[str], options: TableOptions) -> Layout:
    """With no header, the separator is the first that most lines have."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        raise TableError(path, "is empty")
    for separator in SEPARATORS:
        divided = [len(_split(line, separator)) > 1 for line in lines]
        if divided[0] and sum(divided) > 0.75 * len(lines):
            return Layout(path, options.encoding, separator, lines[0], 0)
    return Layout(path, options.encoding, NO_SEPARATOR, lines[0], 0)


def _is_plain_tsv(layout: Layout) -> bool:
    """Tab-separated files are of two kinds. Spreadsheets quote cells as in a CSV; corpora leave quotes as text.

    A plain one has a whole row on every line, and some quote in it that does not wrap its cell.
    """
    if layout.separator != "\t":
        return False
    width = len(layout.first_cells())
    has_loose_quote = False
    for _, cells in layout.rows(quoted=False):
        if count_filled(cells) and len(cells) != width:
            return False
        has_loose_quote = has_loose_quote or any(map(_has_loose_quote, cells))
    return has_loose_quote


def _has_loose_quote(cell: str) -> bool:
    if not cell.startswith('"'):
        return False
    return cell[1:].replace('""', "").count('"') != 1 or not cell.endswith('"')


def _split(line: str, separator: str) -> list[str]:
    """One line on its own, which may be a title with a stray quote."""
    if separator == "\t" and line.count('"') % 2:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
