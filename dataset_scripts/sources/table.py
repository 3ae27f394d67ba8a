"""A user's own table."""

import re
from collections.abc import Sequence
from pathlib import Path

from modeling_shared.posts.labels import SPOKEN_LABELS, LabelReader
from modeling_shared.posts.post import FAKE, LABELS, REAL, UNLABELLED
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

from ..corpus import Corpus, Row
from ..ids import is_rounded_id
from ..schema import POST_FEATURES, TEACHER_FEATURES
from ..tables.reading import table_files
from ..tables.records import Record, fold
from ..tables.table_posts import ROLES, PostTable

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def read(table: PostTable, labels: LabelReader, keep: Sequence[str] = (), label: int | None = None) -> Corpus:
    """The table's posts, with the columns named in `keep`. `label` is for a whole table."""
    if reserved := set(keep) & {*POST_FEATURES, *TEACHER_FEATURES}:
        raise ValueError(
            f"{reserved.pop()!r} is a column of the schema; teacher columns come in by `annotate --from-file`"
        )
    corpus = Corpus()
    file_labels = labels_by_file(table, label)
    used = {fold(name) for role in ROLES for name in table.names(role)} | set(map(fold, keep))
    for number, record in enumerate(table.records(), 1):
        with corpus.reading(record.origin):
            record.check()
            picture_cells = table.picture_cells(record)
            row = Row(
                id=record.string(*table.names("id")) or f"row-{number}",
                text=table.text(record),
                picture=table.picture_in(picture_cells[0], record) if picture_cells else None,
                label=label_of(record, table, labels, file_labels, corpus),
                event=(record.string(*table.names("event")) or "").strip() or None,
                domain=(record.string(*table.names("domain")) or "").strip() or None,
                split=_split(record, table),
                columns={name: record.get(name) for name in keep if not is_blank(record.get(name))},
                origin=record.origin,
                time=record.get(*table.names("time")),
                unstored={name: _brief(value) for name, value in record.cells.items() if fold(name) not in used},
            )
            corpus.add(row)
            if len(picture_cells) > 1:
                corpus.notes["name several pictures; the first is kept"] += 1
            if is_rounded_id(row.id):
                corpus.notes["have an id that a spreadsheet rounded, by which no answer or verdict is joined"] += 1
    for name in keep:
        if not any(name in row.columns for row in corpus.rows):
            raise ValueError(f"{table.source} has no values in a column named {name!r}")
    if all(row.split == "train" for row in corpus.rows):  # `datasets` calls data that has no splits "train".
        for row in corpus.rows:
            row.split = None
    return corpus


def labels_by_file(table: PostTable, label: int | None) -> dict[Path, int]:
    """The label of each file's rows: `label`, or in a folder such as Fake.csv and True.csv what its name says.

    One name alone says nothing, since fake_news.csv may hold any posts.
    """
    files = [file for _, file in table_files(table.path)]
    if label is not None:
        return dict.fromkeys(files, label)
    named = {file: _label_in_name(file.name) for file in files}
    return named if set(named.values()) == {REAL, FAKE} else {}


def label_of(
    record: Record, table: PostTable, labels: LabelReader, file_labels: dict[Path, int], corpus: Corpus
) -> int:
    """The row's own label, or else its file's."""
    own = labels(record.get(*table.names("label")), record.origin)
    by_file = file_labels.get(record.file, UNLABELLED)
    if by_file in (own, UNLABELLED):
        return own
    if own != UNLABELLED:
        raise PostError(f"it is labelled {LABELS[own]}, and its file {LABELS[by_file]}")
    corpus.notes[f"are labelled {LABELS[by_file]}, as all of {record.file.name} is"] += 1
    return by_file


def _label_in_name(name: str) -> int:
    """The label that a file's name gives, as in Fake.csv or news_true.json; UNLABELLED if none, or both."""
    words = re.findall(r"(?:non|not)?[ _-]?[^\W\d_]+", name.casefold())
    labels = {label for label in map(SPOKEN_LABELS.get, words) if label is not None} - {UNLABELLED}
    return labels.pop() if len(labels) == 1 else UNLABELLED


def _split(record: Record, table: PostTable) -> str | None:
    name = record.string(*table.names("split")) or record.split
    if name is None:
        return None
    if fold(name) not in _SPLITS:
        raise PostError(f"unknown split {name!r}; write train, validation or test")
    return _SPLITS[fold(name)]


def _brief(value: object) -> object:
    """Enough of a cell for the audit to tell whether its column gives the label away."""
    if isinstance(value, list | dict | bytes):
        return bool(value)
    return value[:40] if isinstance(value, str) else value
