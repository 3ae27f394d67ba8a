"""Users' text on a terminal. A post, an id or a column's name may hold escape codes, which a terminal would obey."""

import logging
from collections.abc import Iterable


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]], width: int | None = None) -> None:
    """Cells are wrapped and cut to fit `width`, by default the terminal's."""
    # Imported late, so that --help is answered at once.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None)
    for cells in rows:
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console(width=width).print(table)


def printable(value: object) -> str:
    """On one line, with a space for each character that a terminal would not simply show."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))
