"""Users' text on a terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]], width: int | None = None) -> None:
    """Cells are wrapped and cut to fit `width`, by default the terminal's."""
    table = Table(*header, box=None)
    for cells in rows:
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console(width=width).print(table)


def printable(value: object) -> str:
    """A post may hold escape codes, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(value))
