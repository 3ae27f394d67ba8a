"""JSON and JSON Lines, under either extension. The rows are its objects, or the objects in a list inside them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from .claim_reviews import rows_of_fact_checks
from .errors import TableError
from .exports import rows_of_export
from .json_values import Object
from .records import Record, TableOptions
from .text_files import lines_of, open_text

MAX_DOCUMENT_CHARACTERS = 500_000_000
MAX_DEPTH = 100


def read_json(path: Path, options: TableOptions) -> Iterator[Record]:
    read = _read_lines if _is_json_lines(path, options) else _read_document
    records = read(path, options)
    held = []  # Nothing is given out until some record shows that this is the right kind of file.
    for record in records:
        held.append(record)
        if any(map(record.has, options.needed)):
            yield from held
            yield from records
            return
    first = held[0] if held else Record("", {})
    raise options.missing_column(path, [*first.cells, first.problem])


def _is_json_lines(path: Path, options: TableOptions) -> bool:
    with open_text(path, options.encoding) as file:
        start = file.read(1_000_000).lstrip()
    if start.startswith("["):
        return False
    if {".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    lines = list(islice(filter(str.strip, start.split("\n")), 2))
    with suppress(ValueError):
        return len(lines) == 2 and isinstance(_parse(lines[0]), dict)
    return False


def _read_lines(path: Path, options: TableOptions) -> Iterator[Record]:
    with open_text(path, options.encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            if not line.strip():
                continue
            origin = f"{path.name} line {number}"
            try:
                value = _parse(line)
            except ValueError as error:
                yield Record(origin, {}, f"not valid JSON: {error}")
            else:
                yield from _records_in(value, origin, path, options)


def _read_document(path: Path, options: TableOptions) -> Iterator[Record]:
    with open_text(path, options.encoding) as file:
        text = file.read(MAX_DOCUMENT_CHARACTERS)
    if len(text) == MAX_DOCUMENT_CHARACTERS:
        cause = f"is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters"
        raise TableError(path, cause, edit="save it as JSON Lines")
    try:
        document = _parse(text) if text.strip() else []
    except ValueError as error:
        raise TableError(path, f"is not valid JSON: {error}") from None
    if isinstance(document, list) and (fact_checks := rows_of_fact_checks(document)):  # Beside its page's other data.
        yield from _rows_as_records(*fact_checks, path.name)
    elif isinstance(document, list):
        for number, value in enumerate(document, 1):
            yield from _records_in(value, f"{path.name} record {number}", path, options)
    else:
        yield from _records_in(document, path.name, path, options, is_whole_file=True)


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None


def _records_in(
    value: Any, origin: str, path: Path, options: TableOptions, is_whole_file: bool = False
) -> Iterator[Record]:
    """An object is one row, unless it lacks the needed columns and wraps a list of rows, as a page of results does."""
    record = _record(origin, value)
    found = None if record.problem else rows_of_export(value) or rows_of_fact_checks(value)
    if not found and not record.problem and not any(map(record.has, options.needed)):
        # A post whose text has another name must not be mistaken for a page of its own comments.
        is_post = not is_whole_file and (record.has("id") or record.text_like_columns())
        found = None if is_post else _find_list(value, path, options)
    yield from _rows_as_records(*found, origin) if found else [record]


def _rows_as_records(prefix: str, rows: list[Any], origin: str) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        yield _record(f"{origin} record {number}", row, prefix)


def _find_list(document: Object, path: Path, options: TableOptions) -> tuple[str, list[Any]] | None:
    """The outermost list whose objects have a needed column, and the keys that lead to it."""
    for column in options.needed:
        level: dict[str, list[Any]] = {"": [document]}
        while level:
            lists, level = _step_inside(level)
            holding = {prefix: rows for prefix, rows in lists.items() if _has_column(rows, prefix, column)}
            if len(holding) > 1:
                raise TableError(
                    path,
                    f"holds several lists with {column!r} ({', '.join(prefix[:-1] for prefix in holding)})",
                    edit="save one of them on its own",
                    flag=f"choose one, as in --text-column {next(iter(holding))}{column}",
                )
            if holding:
                return holding.popitem()
    return None


def _step_inside(level: dict[str, list[Any]]) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """One key deeper, by the keys that lead there: the items of the lists, and every value."""
    lists: dict[str, list[Any]] = {}
    values: dict[str, list[Any]] = {}
    for prefix, parents in level.items():
        for parent in parents:
            for key, child in parent.items() if isinstance(parent, dict) else ():
                if isinstance(child, list):
                    lists.setdefault(f"{prefix}{key}.", []).extend(child)
                elif isinstance(child, dict):
                    values.setdefault(f"{prefix}{key}.", []).append(child)
    return lists, values | lists


def _has_column(rows: list[Any], prefix: str, column: str) -> bool:
    return any(isinstance(row, dict) and Record("", row, prefix=prefix).has(column) for row in rows)


def _record(origin: str, value: Any, prefix: str = "") -> Record:
    if not isinstance(value, dict):
        return Record(origin, {}, "not a JSON object")
    if _is_too_deep(value):
        return Record(origin, {}, f"nested more than {MAX_DEPTH} deep")
    return Record(origin, value, prefix=prefix)


def _is_too_deep(value: Object) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True
