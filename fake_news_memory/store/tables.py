"""Verdicts from a desk's table or a prepared dataset, and back into a table."""

import dataclasses
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dataset_scripts.card import is_dataset
from dataset_scripts.copies import hash_pictures
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.sources.table import label_of, labels_by_file
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import without_apostrophe, write_table
from dataset_scripts.times import TimeColumn
from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import UNLABELLED
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank
from modeling_shared.saving.atomic_files import move_file, staging_folder

from .database import VerdictStore
from .verdicts import FIELDS, Verdict

EXPORTED_COLUMNS = [*FIELDS, "image"]
# In the memory's folder: a digest of each export, by which it is told from the user's own tables.
EXPORTS_FILE = "exports.txt"


def read_verdicts(
    table: PostTable, labels: LabelReader, label: int | None = None, replace: bool = False
) -> tuple[dict[str, Verdict], Corpus]:
    """The verdicts by their rows' places, and a corpus that says which rows were left out.

    Embedded pictures last as long as the corpus. `label` is for a whole table. With `replace`, a later row may take
    an earlier one's id for another post.
    """
    corpus = _read_rows(table, labels, label)
    dates = TimeColumn(row.time for row in corpus.rows)
    readable = hash_pictures(row.picture for row in corpus.rows)
    by_id: dict[str, tuple[str, Verdict]] = {}
    for row in corpus.rows:
        with corpus.reading(row.origin):
            if row.picture and isinstance(problem := readable[row.picture], PostError):
                raise problem
            given = {"id": row.id, "text": row.text, "image": row.picture, "label": row.label, **row.columns}
            verdict = Verdict.of({**given, "date": _date_of(row, dates, corpus)})
            origin, earlier = by_id.get(verdict.id, (None, None))
            if earlier and not row.id and earlier.label != verdict.label:  # Keep both sides of a conflict.
                verdict = dataclasses.replace(verdict, id=f"{verdict.id}-{verdict.label}")
            elif earlier and earlier.post != verdict.post and not replace:
                raise PostError(f"the id {verdict.id!r} is that of another post, on {origin}; give each its own")
            elif earlier:
                corpus.notes["repeat an earlier row's id (or, without one, its post), and replace it"] += 1
            by_id[verdict.id] = (row.origin, verdict)
    return dict(by_id.values()), corpus


def export_verdicts(store: VerdictStore, path: Path, overwrite: bool = False) -> None:
    """A table that `read_verdicts` takes back, with the thumbnails in a folder beside it."""
    exports_file = store.file.with_name(EXPORTS_FILE)
    exports = exports_file.read_text().split() if exports_file.exists() else []
    if path.exists() and path.stat().st_size and _digest(path) not in exports and not overwrite:
        raise ValueError(f"{path} exists, and is not an export as we wrote it; name another file, or pass --overwrite")

    def rows(staged: Path) -> Iterator[dict[str, Any]]:
        for verdict in store:
            name = None
            if thumbnail := verdict.pop("thumbnail"):
                name = f"{path.stem}_pictures/{hashlib.sha256(thumbnail).hexdigest()[:24]}.jpg"
                if not (path.parent / name).exists():
                    (staged / "thumbnail").write_bytes(thumbnail)
                    move_file(staged / "thumbnail", path.parent / name)
            yield {**verdict, "image": name}

    with staging_folder(path.parent) as staged:
        write_table(rows(staged), path)
    with exports_file.open("a") as file:
        print(_digest(path), file=file)


def _read_rows(table: PostTable, labels: LabelReader, label: int | None) -> Corpus:
    corpus = Corpus()
    is_prepared = is_dataset(table.path)
    file_labels = labels_by_file(table, label)
    date_names = table.names("date") if "date" in table.columns else ("date", *table.names("time"))
    for record in table.records():
        with corpus.reading(record.origin):
            record.check()
            if record.file.suffix.lower() == ".csv" and list(record.cells) == EXPORTED_COLUMNS:
                record.cells = {name: without_apostrophe(cell) for name, cell in record.cells.items()}
            own_label = label_of(record, table, labels, file_labels, corpus)
            if own_label == UNLABELLED:
                corpus.notes["have no label, and are not added"] += 1
                continue
            own_id = record.string(*table.names("id")) or ""
            if is_prepared and re.fullmatch(r"row-\d+", own_id):  # Made up by `prepare`, and the same in every dataset.
                own_id = ""
            picture, picture_count = table.picture(record)
            columns = {name: record.string(*table.names(name)) for name in ("note", "link")}
            time = record.get(*date_names)
            corpus.add(
                Row(own_id, table.text(record), picture, own_label, columns=columns, origin=record.origin, time=time)
            )
            if picture_count > 1:
                corpus.notes["name several pictures; the first is kept"] += 1
    return corpus


def _date_of(row: Row, dates: TimeColumn, corpus: Corpus) -> str | None:
    if is_blank(row.time):
        return None
    if not any(map(str.isdigit, str(row.time))):
        corpus.notes[f"have {str(row.time)[:20]!r} for a date, which is read as none"] += 1
        return None
    return dates.day(row.time).isoformat()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
