"""Write rows as JSON Lines, CSV, a workbook or Parquet: whole, or not at all."""

import csv
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modeling_shared.posts.values import repair_surrogates
from modeling_shared.saving.atomic_files import atomic_file

from .records import TableOptions
from .workbooks import read_workbook

if TYPE_CHECKING:
    import pyarrow as pa

OUTPUT_FORMATS = (".jsonl", ".csv", ".xlsx", ".parquet")
SPREADSHEETS = (".csv", ".xlsx")
# Excel's own limits.
MAX_SHEET_ROWS = 2**20
MAX_CELL_CHARACTERS = 2**15 - 1
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# JSON may leave these unescaped, but a terminal obeys some, and some readers end a line at others.
_RAW_CONTROL = re.compile("[\x7f-\x9f\u2028\u2029]")

Cells = dict[str, Any]


def json_line(cells: Any, indent: int | None = None) -> str:
    """JSON that any file or terminal can take."""
    text = json.dumps(_without_nan(cells), ensure_ascii=False, default=str, indent=indent)
    text = _RAW_CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
    return repair_surrogates(text)


def check_output(path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_FORMATS:
        raise ValueError(f"{path} must end in {', '.join(OUTPUT_FORMATS)}")


def written_columns(path: Path) -> list[str]:
    """The columns of a file as `write_table` would have written it. Empty if it is no such file."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            import pyarrow.parquet as pq  # Late, as in `reading`.

            return pq.read_schema(path).names
        if suffix == ".xlsx":
            return list(next(read_workbook(path, TableOptions(needed=["id", "text", "label"]))).cells)
        with path.open(encoding="utf-8-sig", newline="") as file:
            first_line = file.readline()
        if suffix == ".csv":
            return next(csv.reader([first_line]))
        return list(json.loads(first_line))
    except (ValueError, TypeError, RecursionError, StopIteration, csv.Error):
        return []


def write_table(rows: Iterable[Cells], path: Path, first: Sequence[str] = ()) -> None:
    """In a spreadsheet, those of the columns named in `first` that there are come first."""
    check_output(path)
    suffix = path.suffix.lower()
    path.parent.mkdir(parents=True, exist_ok=True)
    # CSV and Parquet need every column up front, so the rows wait in a file, of which a killed run leaves nothing.
    with tempfile.TemporaryFile(dir=path.parent) as lines:
        types: dict[str, set[type]] = {}
        for cells in rows:
            lines.write(json_line(cells).encode() + b"\n")
            for name, value in _flatten(cells).items():
                too_large = isinstance(value, int) and abs(value) >= 2**63  # For Parquet, which gets it as text.
                types.setdefault(name, set()).add(str if too_large else type(value))
        lines.seek(0)
        if suffix in SPREADSHEETS:
            types = {name: types[name] for name in first if name in types} | types
        flat_rows = (_flatten(json.loads(line)) for line in lines)
        with atomic_file(path) as staged:
            if suffix == ".jsonl":
                with staged.open("wb") as file:
                    file.writelines(lines)
            elif suffix == ".csv":
                _write_csv(flat_rows, types, staged)
            elif suffix == ".xlsx":
                _write_workbook(flat_rows, list(types), staged)
            else:
                _write_parquet(flat_rows, types, staged)


def _without_nan(value: Any) -> Any:
    """JSON has neither NaN nor infinity."""
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flatten(cells: Cells, prefix: str = "") -> Cells:
    """Nested dicts as columns with dotted names."""
    flat = {}
    for name, value in cells.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    return value if isinstance(value, str) else json_line(value)


def _escape_formula(value: Any) -> Any:
    """Put an apostrophe before a cell that looks like a formula, since a spreadsheet would otherwise run it.

    A text that already has apostrophes before a formula gets one more, so that `without_apostrophe` can undo it.
    """
    if not isinstance(value, str | list):
        return value
    text = _as_text(value)
    return f"'{text}" if _is_formula(text.lstrip("'")) else text


def without_apostrophe(cell: str) -> str:
    """A CSV cell that we wrote, as it was before `_escape_formula`."""
    return cell.removeprefix("'") if _is_formula(cell.lstrip("'")) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)


def _write_csv(rows: Iterator[Cells], types: dict[str, set[type]], path: Path) -> None:
    # Excel needs the byte-order mark to see that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escape_formula, types))
        writer.writerows([_escape_formula(cells.get(name)) for name in types] for cells in rows)


def _write_workbook(rows: Iterator[Cells], names: list[str], path: Path) -> None:
    """A text is stored and formatted as text, so that no spreadsheet rounds an id or runs a formula."""
    from xlsxwriter import Workbook  # Late, as in `reading`.

    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
        sheet = workbook.add_worksheet()
        as_text = workbook.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(names), 20)
        for number, cells in enumerate(chain([dict(zip(names, names, strict=True))], rows)):
            if number == MAX_SHEET_ROWS:
                raise ValueError(f"a workbook holds {MAX_SHEET_ROWS:,} rows; write a .csv or .parquet file")
            for column, value in enumerate(map(cells.get, names)):
                if isinstance(value, bool | float):
                    sheet.write(number, column, value)
                elif value is not None and len(text := _as_text(value)) > MAX_CELL_CHARACTERS:
                    raise ValueError(f"row {number}'s {names[column]!r} is too long for a workbook; write a .csv file")
                elif value is not None:
                    sheet.write_string(number, column, text, as_text)


def _write_parquet(rows: Iterator[Cells], types: dict[str, set[type]], path: Path) -> None:
    import pyarrow as pa  # Late, as in `reading`.
    import pyarrow.parquet as pq

    arrow_types = {}
    converters = {}
    for name, value_types in types.items():
        arrow_types[name], converters[name] = _parquet_column(value_types - {type(None)})
    schema = pa.schema(arrow_types)
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(rows, 10_000)):
            data = {}
            for name, convert in converters.items():
                values = [cells.get(name) for cells in batch]
                data[name] = [None if value is None else convert(value) for value in values]
            writer.write_table(pa.table(data, schema))


def _parquet_column(value_types: set[type]) -> tuple["pa.DataType", Callable[[Any], Any]]:
    """The Arrow type for values of these Python types, and the function that converts a value to it."""
    import pyarrow as pa

    if value_types == {bool}:
        return pa.bool_(), bool
    if value_types == {int}:
        return pa.int64(), int
    if float in value_types and value_types <= {int, float}:
        return pa.float64(), float
    if value_types == {list}:
        return pa.list_(pa.string()), lambda items: [_as_text(item) for item in items]
    return pa.string(), _as_text
