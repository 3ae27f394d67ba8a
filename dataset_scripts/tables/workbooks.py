"""Excel and OpenDocument spreadsheets."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from .records import MAX_ROWS_ABOVE_HEADER, Record, TableOptions, records_under

MAX_UNPACKED_BYTES = 2**30


def read_workbook(path: Path, options: TableOptions) -> Iterator[Record]:
    sheets = _read_sheets(path, options.sheet)
    headers = {}
    for name, rows in sheets.items():
        scores = [options.header_score(row) for row in rows[: MAX_ROWS_ABOVE_HEADER + 1]]
        if any(scores):
            headers[name] = scores.index(max(scores))
    if not headers:
        raise options.no_header(path, next((row for rows in sheets.values() for row in rows if any(row)), []))
    if len(headers) > 1:
        raise ValueError(f"{path} has posts on several sheets ({', '.join(headers)}); choose one with --sheet")
    ((name, top),) = headers.items()
    numbered = list(enumerate(sheets[name], 1))[top + 1 :]
    under = ((f"{path.name} row {number}", [_as_typed(cell) for cell in row]) for number, row in numbered)
    return records_under(sheets[name][top], under, options, path)


def _read_sheets(path: Path, only: str | None) -> dict[str, list[list[Any]]]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"{path} unpacks to over {MAX_UNPACKED_BYTES // 2**30} GB; save it as CSV")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if only is not None and only not in book.sheet_names:
                raise ValueError(f"{path} has no sheet {only!r}, only {', '.join(book.sheet_names)}")
            names = [only] if only else book.sheet_names
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is empty, damaged or not a spreadsheet: {error}") from None


def _as_typed(cell: Any) -> Any:
    """A spreadsheet keeps every number as a float. Past 15 digits it has rounded it, which `Record.string` reports."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
