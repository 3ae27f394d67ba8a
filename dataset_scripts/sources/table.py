"""A user's own table."""

from collections.abc import Sequence
from typing import Any

from modeling_shared.pictures import is_blank
from modeling_shared.post_error import PostError

from ..corpus import Corpus, Row
from ..labels import LabelReader
from ..schema import POST_FEATURES, TEACHER_FEATURES
from ..tables.records import Record, fold
from ..tables.table_posts import ROLES, PostTable

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def read(table: PostTable, labels: LabelReader, keep: Sequence[str] = ()) -> Corpus:
    if reserved := set(keep) & {*POST_FEATURES, *TEACHER_FEATURES}:
        raise ValueError(
            f"{reserved.pop()!r} is a column of the schema; teacher columns come in by `annotate --from-file`"
        )
    corpus = Corpus()
    used = {fold(name) for role in ROLES for name in table.names(role)} | set(map(fold, keep))
    for number, record in enumerate(table.records(), 1):
        with corpus.reading(record.origin):
            record.check()
            picture, pictures = table.picture(record)
            row = Row(
                id=record.string(*table.names("id")) or f"row-{number}",
                text=table.text(record),
                picture=picture,
                label=labels(record.get(*table.names("label")), record.origin),
                event=(record.string(*table.names("event")) or "").strip() or None,
                domain=(record.string(*table.names("domain")) or "").strip() or None,
                split=_split(record, table),
                columns={name: record.get(name) for name in keep if not is_blank(record.get(name))},
                origin=record.origin,
                time=record.get(*table.names("time")),
                unstored={name: _brief(value) for name, value in record.cells.items() if fold(name) not in used},
            )
            corpus.add(row)
            if pictures > 1:
                corpus.notes["name several pictures; the first is kept"] += 1
    if lacking := [name for name in keep if not any(name in row.columns for row in corpus.rows)]:
        raise ValueError(f"{table.source} has no values in a column named {lacking[0]!r}")
    if all(row.split == "train" for row in corpus.rows):  # `datasets` calls data that has no splits "train".
        for row in corpus.rows:
            row.split = None
    return corpus


def _split(record: Record, table: PostTable) -> str | None:
    name = record.string(*table.names("split")) or record.split
    if name is not None and fold(name) not in _SPLITS:
        raise PostError(f"unknown split {name!r}; write train, validation or test")
    return name and _SPLITS[fold(name)]


def _brief(value: Any) -> Any:
    """Enough of a cell for the audit to tell whether its column gives the label away."""
    if isinstance(value, list | dict | bytes):
        return bool(value)
    return value[:40] if isinstance(value, str) else value
