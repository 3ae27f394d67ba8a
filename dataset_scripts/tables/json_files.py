"""JSON and JSON Lines, under either extension."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from .records import Record, TableOptions
from .text_files import lines_of, open_text

MAX_DOCUMENT_CHARACTERS = 500_000_000


def read_json(path: Path, options: TableOptions) -> Iterator[Record]:
    read = _read_lines if _is_json_lines(path, options) else _read_document
    first_keys: list[str] | None = None
    held: list[Record] | None = []  # Nothing is given out until some record shows that this is the right kind of file.
    for record in read(path, options):
        if held is None:
            yield record
            continue
        held.append(record)
        first_keys = first_keys or list(record.cells) or [record.problem or ""]
        if options.header_score(record.cells):
            yield from held
            held = None
    if held is not None:
        raise options.no_header(path, first_keys or [])


def _is_json_lines(path: Path, options: TableOptions) -> bool:
    with open_text(path, options.encoding) as file:
        start = file.read(1_000_000).lstrip()
    if start.startswith("["):
        return False
    if {".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    lines = list(islice(filter(str.strip, start.splitlines()), 2))
    with suppress(ValueError, RecursionError):
        return len(lines) == 2 and isinstance(json.loads(lines[0]), dict)
    return False


def _read_lines(path: Path, options: TableOptions) -> Iterator[Record]:
    with open_text(path, options.encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            if line.strip():
                origin = f"{path.name} line {number}"
                try:
                    yield _record(origin, json.loads(line))
                except (ValueError, RecursionError) as error:
                    yield Record(origin, {}, f"not valid JSON: {error}")


def _read_document(path: Path, options: TableOptions) -> Iterator[Record]:
    with open_text(path, options.encoding) as file:
        text = file.read(MAX_DOCUMENT_CHARACTERS)
    if len(text) == MAX_DOCUMENT_CHARACTERS:
        raise ValueError(f"{path} is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters; save it as JSON Lines")
    try:
        document = json.loads(text) if text.strip() else []
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if isinstance(document, dict) and not options.header_score(document):  # As in {"posts": [...]}.
        lists = [name for name, value in document.items() if value and isinstance(value, list)]
        if len(lists) > 1:
            raise ValueError(f"{path} holds several lists ({', '.join(lists)}); save the posts as one")
        document = document[lists[0]] if lists else document
    if isinstance(document, dict) and document and all(isinstance(column, dict) for column in document.values()):
        keys = dict.fromkeys(key for column in document.values() for key in column)  # By column, as pandas saves it.
        document = [{name: column.get(key) for name, column in document.items()} for key in keys]
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield _record(f"{path.name} record {number}", value)


def _record(origin: str, value: Any) -> Record:
    return Record(origin, value) if isinstance(value, dict) else Record(origin, {}, "not a JSON object")
