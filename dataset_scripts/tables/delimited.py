"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..labels import is_label
from .records import MAX_ROWS_ABOVE_HEADER, Record, TableOptions, fold, records_under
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
            lines = islice(lines_of(file), skipped, None)
            if not quoted:
                yield from ((number, number, self._cells(text)) for number, text in enumerate(lines, skipped + 1))
                return
            reader, line = self._reader(lines), skipped + 1
            try:
                for cells in reader:
                    yield line, skipped + reader.line_num, cells
                    line = skipped + reader.line_num + 1
            except csv.Error as error:
                raise BadQuoting(f"{self.path} line {line}: {error}. {_ADVICE}") from None

    def swallows_rows(self, cells: list[str]) -> bool:
        """Whether a row that spans lines is really several: more than one of its lines has a label in its place."""
        names = [fold(name) for name in self.header]
        if "label" not in names or len(names) < 2:
            return False
        place = names.index("label")
        lines = [line.split(self.separator) for line in re.split(r"[\r\n]+", self.separator.join(cells))]
        whole = [line for line in lines if len(line) >= len(names)]
        return sum(is_label(line[place]) or is_label(line[place - len(names)]) for line in whole) > 1

    def _cells(self, line: str) -> list[str]:
        """One line on its own. In a CSV only the line with the stray quote is read as plain text."""
        if self.separator != "\t":
            with suppress(csv.Error):
                return next(self._reader([line]), [])
        return line.rstrip("\r\n").split(self.separator + " " * self.spaced)

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=True)


class BadQuoting(ValueError):
    pass


def read_delimited(path: Path, options: TableOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    layout = _find_layout(path, options)
    quoted = options.quoted and _is_quoted(layout)

    def rows() -> Iterator[tuple[str, list[str]] | Record]:
        for first, last, cells in layout.rows(quoted):
            origin = f"{path.name} line {first}"
            if first != last and layout.swallows_rows(cells):
                yield Record(origin, {}, f"a quote that opens here takes in the rows down to line {last}. {_ADVICE}")
            else:
                yield origin, cells

    return records_under(layout.header, rows(), options, path)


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
        spanning = sum(first != last for first, last, _ in layout.rows(True))
    except BadQuoting:
        if one_row_a_line():
            return False
        raise
    return not (spanning and layout.separator == "\t" and one_row_a_line())
