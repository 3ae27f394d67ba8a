"""Excel and OpenDocument spreadsheets."""

import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from .errors import TableError
from .headers import MAX_ROWS_ABOVE_HEADER, Cells, find_header, records_under
from .records import LARGEST_EXACT_NUMBER, Record, TableOptions

MAX_UNPACKED_BYTES = 2**30
# Opening one may take this much memory, and this many times its unpacked size more. An ordinary one takes 3 times.
BASE_MEMORY_BYTES = 400 * 2**20
MEMORY_PER_BYTE = 6

Sheet = dict[int, Cells]  # The filled rows, by number.


def read_workbook(path: Path, options: TableOptions) -> Iterator[Record]:
    sheets = _read_sheets(path, options.sheet)
    header_rows = {name: _header_row(sheet, options) for name, sheet in sheets.items()}
    found = {name: row for name, row in header_rows.items() if row is not None}
    if not found:
        first_rows = [next(iter(sheet.values())) for sheet in sheets.values()]
        raise options.missing_column(path, first_rows[0] if first_rows else [])
    if len(found) > 1:
        cause = f"has posts on several sheets ({', '.join(found)})"
        raise TableError(path, cause, edit="save one of them on its own", flag="choose one with --sheet")
    name, top = found.popitem()
    rows = ((f"{path.name} row {number}", cells) for number, cells in sheets[name].items() if number > top)
    return records_under(sheets[name].get(top), rows, options, path)


def _header_row(sheet: Sheet, options: TableOptions) -> int | None:
    """Its number: 0 where the table has no header, and None where the sheet does not hold the table."""
    if not options.has_header:
        return 0
    place = find_header([sheet.get(number, []) for number in range(1, MAX_ROWS_ABOVE_HEADER + 2)], options)
    return None if place is None else place + 1


def _read_sheets(path: Path, only: str | None) -> dict[str, Sheet]:
    sheets: dict[str, Sheet] = {}
    with tempfile.TemporaryFile() as rows:
        _convert(path, only, rows)
        rows.seek(0)
        for line in rows:
            name, number, cells = json.loads(line)
            sheets.setdefault(name, {})[number] = [_as_typed(cell) for cell in cells]
    return sheets


def _convert(path: Path, only: str | None, output: IO[bytes]) -> None:
    """Run calamine in a process of its own, and stop it at the limit.

    It stores every empty cell up to the farthest one, copies a shared text into each cell, and aborts when memory
    runs out. So a small file can take gigabytes.
    """
    limit = BASE_MEMORY_BYTES + MEMORY_PER_BYTE * _unpacked_size(path)
    command = [sys.executable, "-P", "-X", "utf8", str(Path(__file__).with_name("workbook_process.py")), str(path)]
    if only:
        command.append(only)
    with tempfile.TemporaryFile() as messages:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=messages) as process:
            while process.poll() is None:
                _kill_if_over(process.pid, limit)
                time.sleep(0.005)
        messages.seek(0)
        said = messages.read().decode(errors="replace").strip().splitlines()
    if process.returncode == 1 and said:
        raise TableError(path, said[-1])
    if process.returncode:
        raise TableError(
            path,
            f"needs over {limit // 2**20:,} MB to open: a stray cell lies far from the table, or long texts repeat",
            edit="delete that cell (Ctrl+End goes to it), or save the table as CSV",
        )


def _kill_if_over(pid: int, limit: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        # On Windows, a virtual environment's Python is a launcher whose child does the work.
        family = [process, *process.children()] if sys.platform == "win32" else [process]
        for member in family:
            if member.memory_info().rss > limit:
                member.kill()


def _unpacked_size(path: Path) -> int:
    size = path.stat().st_size
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # An .xls is no archive.
        size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise TableError(path, f"unpacks to over {MAX_UNPACKED_BYTES // 2**30} GB", edit="save it as CSV")
    return size


def _as_typed(cell: object) -> object:
    """A spreadsheet keeps every number as a float. One that it has rounded stays so, for `Record.string` to report."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < LARGEST_EXACT_NUMBER:
        return int(cell)
    return cell
