"""Score the posts in a user's table, and carry the table's own columns through."""

import json
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataset_scripts.ids import is_rounded_id
from dataset_scripts.tables.records import Record, fold
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import json_line
from modeling_shared.pipeline_detector import FakeNewsPipeline, Result
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import images_of
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

if TYPE_CHECKING:
    from fake_news_memory.memory import Memory

RESULT_KEYS = (
    "label",
    "score",
    "fake_probability",
    "unsure",
    "unsure_reason",
    "unfamiliar",
    "views",
    "wording",
    "neighbours",
    "riskiest_image",
    "image_text",
    "evidence",
    "llm",
    "warnings",
    "error",
)


def detect_records(
    table: PostTable,
    detect: FakeNewsPipeline,
    memory: "Path | Memory | None",
    records: Iterable[Record],
    verdicts: Sequence[tuple[int, float | None]] | None = None,
) -> Iterator[Result]:
    """A result for each of these rows of the table, in order, as they are scored. An error names its row.

    `verdicts` has a teacher's label and confidence for each row, which are weighed in place of any in the table.
    """
    reads_pictures = bool(detect.model.config.features_of("image"))
    extras = [
        name
        for name in ["pseudo_label", "pseudo_confidence", getattr(detect.model.config, "feature_column", None)]
        if name
    ]
    waiting: deque[tuple[Record, list[str]]] = deque()

    def pictures(record: Record) -> Sequence[object]:
        if (
            not reads_pictures and memory is None
        ):  # Such a checkpoint only needs to know that there are some, to say so.
            return table.picture_cells(record)[:1]
        return pictures_or_errors(table, record)

    def posts() -> Iterator[dict[str, Any] | PostError]:
        for number, record in enumerate(records):
            warnings: list[str] = []
            waiting.append((record, warnings))
            try:
                record.check()
                if is_rounded_id(record.string(*table.names("id")) or ""):
                    warnings.append("a spreadsheet has rounded the id; save ids as text")
                if not any(map(record.has, table.names("image"))) and (unread := record.picture_like_columns()):
                    warnings.append(f"the column {unread[0]!r} is not read as pictures; for that, pass --image-column")
                post = {name: record.get(name) for name in extras} | {"text": table.text(record)}
                post["images"] = pictures(record)
                if verdicts:
                    post["pseudo_label"], post["pseudo_confidence"] = verdicts[number]
                yield post
            except PostError as error:
                yield error

    for result in detect(posts(), memory=memory, use_verdicts=True if verdicts else None):
        record, warnings = waiting.popleft()
        result["warnings"] += warnings
        if "error" in result:
            result["error"] = f"{record.origin}: {result['error']}"
        yield with_own_columns(result, record, table)


def pictures_or_errors(table: PostTable, record: Record) -> list[Picture | PostError | None]:
    """For each picture that the row names, it or why it cannot be read."""
    pictures: list[Picture | PostError | None] = []
    for cell in images_of({"image": table.picture_cells(record)}):
        try:
            pictures.append(table.picture_in(cell, record))
        except PostError as error:
            pictures.append(error)
    return pictures


def by_risk(results: Iterable[Result]) -> Iterator[Result]:
    """Likeliest fakes first. Rows that could not be scored come last. They wait in a file, not in memory."""
    with tempfile.TemporaryFile() as file:
        places = []
        for result in results:
            places.append((1 if "error" in result else -result["fake_probability"], file.tell()))
            file.write(json_line(result).encode() + b"\n")
        for _, place in sorted(places):
            file.seek(place)
            yield json.loads(file.readline())


def with_own_columns(result: Result, record: Record, table: PostTable) -> Result:
    cells = dict(record.cells)
    id_column = table.names("id")[0]
    row: Result = {}
    if record.has(id_column):
        value = record.get(id_column)
        cells.pop(record.name_of(id_column) or "", None)
        row["id"] = None if is_blank(value) else str(value)
    row.update(result)
    for name, value in cells.items():
        while fold(name) in RESULT_KEYS or name in row:
            name = f"input_{name}"
        # Embedded pictures stay behind; their name, if any, comes along.
        row[name] = value.get("path") if isinstance(value, Mapping) and "bytes" in value else value
        if isinstance(value, bytes):
            row[name] = None
    return row
