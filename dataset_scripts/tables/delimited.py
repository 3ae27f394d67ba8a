"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .records import MAX_ROWS_ABOVE_HEADER, Record, TableOptions, records_under
from .text_files import lines_of, open_text

SEPARATORS = ",;\t|"
# A file of one column has no separator, and its commas are text.
NO_SEPARATOR = "\x1f"
MAX_CELL_CHARACTERS = 10_000_000
_ADVICE = "A text with quotes in it must be quoted, with its own doubled"


@dataclass
class Layout:
    path: Path
    encoding: str
    lines_above: int
    header: list[str]
    separator: str
    spaced: bool

    def rows(self, quoted: bool) -> Iterator[tuple[int, int, list[str]]]:
        """(first line, last line, cells) of each row under the header."""
        skipped = self.lines_above + 1
        with open_text(self.path, self.encoding) as file:
            reader = csv.reader(
                islice(lines_of(file), skipped, None),
                delimiter=self.separator,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                skipinitialspace=self.spaced,
                strict=True,
            )
            line = skipped + 1
            try:
                for cells in reader:
                    yield line, skipped + reader.line_num, cells
                    line = skipped + reader.line_num + 1
            except csv.Error as error:
                raise BadQuoting(f"{self.path} line {line}: {error}. {_ADVICE}") from None


class BadQuoting(ValueError):
    pass


def read_delimited(path: Path, options: TableOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    layout = _find_layout(path, options)
    rows = layout.rows(options.quoted and _is_quoted(layout))
    return records_under(layout.header, ((f"{path.name} line {n}", cells) for n, _, cells in rows), options, path)


def _find_layout(path: Path, options: TableOptions) -> Layout:
    """The header is the line, and the separator the one, that show the most column names that we know."""
    with open_text(path, options.encoding) as file:
        lines = [
            line[:MAX_CELL_CHARACTERS].rstrip("\r\n") for line in islice(lines_of(file), MAX_ROWS_ABOVE_HEADER + 1)
        ]
    best, best_score = None, 0
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if (score := options.header_score(cells)) > best_score:
                spaced = 0 < line.count(separator) == line.count(f"{separator} ")
                layout = (cells, separator if len(cells) > 1 else NO_SEPARATOR, spaced)
                best, best_score = Layout(path, options.encoding, number, *layout), score
    if best is None:
        raise options.no_header(path, [line for line in lines if line.strip()][:1])
    return best


def _is_quoted(layout: Layout) -> bool:
    """Whether quotes wrap cells. It reads the whole file, so a fault in it is raised before any row is used.

    Tab-separated files often leave quotes as text. Read as quoting, a stray one would swallow the rows after it.
    """

    def one_row_a_line() -> bool:
        return all(len(cells) == len(layout.header) for _, _, cells in layout.rows(False) if "".join(cells).strip())

    try:
        swallowing = [first for first, last, cells in layout.rows(True) if first != last and _swallows(layout, cells)]
    except BadQuoting:
        if one_row_a_line():
            return False
        raise
    if swallowing and layout.separator != "\t":
        raise BadQuoting(
            f"{layout.path} line {swallowing[0]}: a quote that opens here takes in the rows below. {_ADVICE}"
        )
    return not swallowing


def _swallows(layout: Layout, cells: list[str]) -> bool:
    """Whether each line of a row that spans several has just the cells of a row of its own."""
    lines = [line for line in re.split(r"[\r\n]", layout.separator.join(cells)) if line]
    # With two columns, one comma a line is just as likely to be prose.
    enough = 2 if layout.separator == "\t" else 3
    return (
        len(lines) > 1
        and len(layout.header) >= enough
        and all(line.count(layout.separator) == len(layout.header) - 1 for line in lines)
    )
