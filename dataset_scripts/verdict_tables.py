"""Verdicts from a desk's table or a prepared dataset, and back into a table."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from modeling_shared.atomic_files import atomic_file
from modeling_shared.pictures import is_blank
from modeling_shared.post_error import PostError
from modeling_shared.posts import UNLABELLED
from modeling_shared.verdicts import Verdict

from .card import is_dataset
from .copies import hash_pictures
from .corpus import Corpus, Row
from .labels import LabelReader
from .tables.table_posts import PostTable
from .tables.writing import without_apostrophe, write_table
from .times import read_dates


def read_verdicts(table: PostTable, labels: LabelReader) -> tuple[list[Verdict], Corpus]:
    """The table's verdicts, and a corpus that says which rows were left out. Embedded pictures last as long as it."""
    corpus, is_prepared = Corpus(), is_dataset(table.path)
    date_names = [table.columns["date"]] if "date" in table.columns else ["date", *table.names("time")]
    for record in table.records():
        with corpus.reading(record.origin):
            record.check()
            if table.path.suffix.lower() == ".csv":
                record.cells = {name: without_apostrophe(cell) for name, cell in record.cells.items()}
            label = labels(record.get(*table.names("label")), record.origin)
            if label == UNLABELLED:
                corpus.notes["have no label, and are not added"] += 1
                continue
            picture, pictures = table.picture(record)
            own = {name: record.string(table.columns.get(name, name)) for name in ("note", "link")}
            id, time = record.string(*table.names("id")) or "", record.get(*date_names)
            if is_prepared and re.fullmatch(r"row-\d+", id):  # Made up by `prepare`, and the same in every dataset.
                id = ""
            corpus.add(Row(id, table.text(record), picture, label, columns=own, origin=record.origin, time=time))
            if pictures > 1:
                corpus.notes["name several pictures; the first is kept"] += 1
    dated = [row for row in corpus.rows if not is_blank(row.time)]
    for row, date in zip(dated, read_dates(dated), strict=True):
        row.columns["date"] = date

    readable = hash_pictures(row.picture for row in corpus.rows)
    verdicts: dict[str, Verdict] = {}
    for row in corpus.rows:
        with corpus.reading(row.origin):
            if row.picture and isinstance(problem := readable[row.picture], PostError):
                raise problem
            given = {"id": row.id, "text": row.text, "image": row.picture, "label": row.label, **row.columns}
            verdict = Verdict.of(given)
            if not row.id and verdicts.get(verdict.id, verdict).label != verdict.label:
                verdict = replace(verdict, id=f"{verdict.id}-{verdict.label}")  # Keep both sides of a conflict.
            if verdicts.pop(verdict.id, None):
                corpus.notes["repeat an earlier row's id (or, without one, its post), and replace it"] += 1
            verdicts[verdict.id] = verdict
    return list(verdicts.values()), corpus


def export_verdicts(verdicts: Iterable[dict[str, Any]], path: Path) -> None:
    """A table that `read_verdicts` takes back, with the thumbnails in a folder beside it."""

    def rows() -> Iterator[dict[str, Any]]:
        for verdict in verdicts:
            name = None
            if thumbnail := verdict.pop("thumbnail"):
                name = f"{path.stem}_pictures/{hashlib.sha256(thumbnail).hexdigest()[:24]}.jpg"
                if not (path.parent / name).exists():
                    with atomic_file(path.parent / name) as staged:
                        staged.write_bytes(thumbnail)
            yield {**verdict, "image": name}

    write_table(rows(), path)
