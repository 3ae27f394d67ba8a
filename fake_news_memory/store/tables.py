"""Verdicts from a desk's table, a file of published fact-checks or a prepared dataset."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from dataset_scripts.card import is_dataset
from dataset_scripts.copies import hash_pictures
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.sources.table import label_of, labels_by_file
from dataset_scripts.tables.records import Record
from dataset_scripts.tables.table_posts import ROLES, PostTable
from dataset_scripts.tables.writing import json_line, without_apostrophe
from dataset_scripts.times import TimeColumn
from modeling_shared.posts.labels import OUR_LABELS, LabelReader
from modeling_shared.posts.post import UNLABELLED
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

from .verdicts import FIELDS, OWN_KEYS, Verdict

# The names that each column has in the usual archives. The first that a table has is read.
VERDICT_ROLES = {
    "id": ROLES["id"],
    "text": ("text", "claim", "claimReviewed", "claim_reviewed", "claim_text", "statement"),
    "image": ROLES["image"],
    "label": ROLES["label"],
    "rating": ("rating", "textualRating", "textual_rating", "verdict", "ruling"),
    "title": ("title", "headline"),
    "link": ("link", "url", "review_url", "fact_check_url"),
    "publisher": ("publisher", "fact_checker"),
    "date": ("date", "published", "datePublished", "date_published", "reviewDate", "review_date", *ROLES["time"]),
    "note": ("note",),
}
MAX_EXTRA_CELL_CHARACTERS = 10_000
SHOWN_NAMES = 8
# Of memory formats 1 and 2.
_EXPORT_COLUMNS = ([*FIELDS[:6], "image"], [*FIELDS, "added_by", "added_at", "image"])


def read_verdicts(
    table: PostTable, labels: LabelReader, label: int | None = None, replace: bool = False
) -> tuple[dict[str, Verdict], Corpus]:
    """The verdicts by their rows' places, and a corpus that says which rows were left out.

    Embedded pictures last as long as the corpus. `label` is for a whole table. With `replace`, a later row may take
    an earlier one's id for another post.
    """
    table.roles = VERDICT_ROLES
    corpus = _read_rows(table, labels, label)
    dates = TimeColumn(row.time for row in corpus.rows)
    readable = hash_pictures(picture for row in corpus.rows for picture in row.columns["images"])
    by_id: dict[str, tuple[str, Verdict]] = {}
    for row in corpus.rows:
        with corpus.reading(row.origin):
            for picture in row.columns["images"]:
                if isinstance(problem := readable[picture], PostError):
                    raise problem
            given = {"id": row.id, "text": row.text, "label": row.label, **row.columns}
            verdict = Verdict.of({**given, "date": _date_of(row, dates, corpus)})
            origin, earlier = by_id.get(verdict.id, (None, None))
            while earlier and not row.id and (suffix := _what_tells_apart(verdict, earlier)):
                verdict = dataclasses.replace(verdict, id=f"{verdict.id}-{suffix}")
                origin, earlier = by_id.get(verdict.id, (None, None))
            if earlier and earlier.post.identity() != verdict.post.identity() and not replace:
                raise PostError(f"the id {verdict.id!r} is that of another post, on {origin}; give each its own")
            if earlier:
                corpus.notes["repeat an earlier row's id (or, without one, its post), and replace it"] += 1
            by_id[verdict.id] = (row.origin, verdict)
    _note_what_has_no_meaning([verdict for _, verdict in by_id.values()], corpus)
    return dict(by_id.values()), corpus


def _read_rows(table: PostTable, labels: LabelReader, label: int | None) -> Corpus:
    corpus = Corpus()
    is_prepared = is_dataset(table.path)
    file_labels = labels_by_file(table, label)
    for record in table.records():
        with corpus.reading(record.origin):
            record.check()
            if _is_our_export(record):
                record.cells = {name: without_apostrophe(cell) for name, cell in record.cells.items()}
            rating = _rating_of(record, table)
            own_label = label_of(record, table, labels, file_labels, corpus)
            if own_label == UNLABELLED and (named := labels.get(rating)) is not None:
                own_label = named
            if own_label == UNLABELLED and not rating:
                corpus.notes["have no label or rating, and are not added"] += 1
                continue
            own_id = record.string(*table.names("id")) or ""
            if is_prepared and re.fullmatch(r"row-\d+", own_id):  # Made up by `prepare`, and the same in every dataset.
                own_id = ""
            columns: dict[str, Any] = {
                name: record.string(*table.names(name)) for name in ("note", "link", "title", "publisher")
            }
            columns |= {"rating": rating, "extra": {} if is_prepared else _other_cells(record, table, corpus)}
            columns["images"] = [corpus.spool(picture) for picture in table.pictures(record)]
            row = Row(own_id, table.text(record), None, own_label, columns=columns)
            row.origin = record.origin
            row.time = record.get(*table.names("date"))
            corpus.rows.append(row)
    return corpus


def _is_our_export(record: Record) -> bool:
    return record.file.suffix.lower() == ".csv" and list(record.cells) in _EXPORT_COLUMNS


def _rating_of(record: Record, table: PostTable) -> str | None:
    """Without a column of ratings, a label in the desk's own words is one."""
    label = record.get(*table.names("label"))
    is_in_own_words = isinstance(label, str) and OUR_LABELS.get(label) is None
    return record.string(*table.names("rating")) or (label if is_in_own_words else None)


def _other_cells(record: Record, table: PostTable, corpus: Corpus) -> dict[str, Any]:
    """The cells that no role reads, less those that only give one of its values under another of its names."""
    skipped = set(OWN_KEYS) if all(map(record.has, FIELDS)) else set()  # Of an export, whose verdicts are added anew.
    for role in VERDICT_ROLES:
        names = [name for name in map(record.name_of, table.names(role)) if name]
        skipped.update(names[:1], (name for name in names[1:] if record.cells[name] == record.cells[names[0]]))
    others: dict[str, Any] = {}
    for name, cell in record.cells.items():
        if name in skipped or is_blank(cell):
            continue
        if len(json_line(cell)) > MAX_EXTRA_CELL_CHARACTERS:
            corpus.notes[f"have over {MAX_EXTRA_CELL_CHARACTERS:,} characters in {name!r}, which is not kept"] += 1
        else:
            others |= _exported_extra(cell) if name == "extra" else {name: cell}
    return others


def _exported_extra(cell: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        value = json.loads(cell) if isinstance(cell, str) else cell
        if isinstance(value, dict):
            return value
    return {"extra": cell}


def _what_tells_apart(verdict: Verdict, earlier: Verdict) -> str | None:
    """For two rows on one post that are both to be kept: the two sides of a conflict, or two fact-checks."""
    if verdict.link and earlier.link and verdict.link != earlier.link:
        return hashlib.sha256(verdict.link.encode()).hexdigest()[:8]
    return None if verdict.label == earlier.label else verdict.label or "unlabelled"


def _date_of(row: Row, dates: TimeColumn, corpus: Corpus) -> str | None:
    if is_blank(row.time):
        return None
    if not any(map(str.isdigit, str(row.time))):
        corpus.notes[f"have {str(row.time)[:20]!r} for a date, which is read as none"] += 1
        return None
    return dates.day(row.time).isoformat()


def _note_what_has_no_meaning(verdicts: list[Verdict], corpus: Corpus) -> None:
    if ratings := Counter(verdict.rating or "" for verdict in verdicts if verdict.label is None):
        remark = (
            f"have a rating that is neither fake nor real ({_commonest(ratings)}), so they are cited but label nothing"
        )
        corpus.notes[f"{remark}; to change that, name it with --fake-label or --real-label"] = ratings.total()
    if names := Counter(name for verdict in verdicts for name in verdict.extra):
        count = sum(bool(verdict.extra) for verdict in verdicts)
        corpus.notes[f'have other columns ({_commonest(names)}), which are kept under "extra"'] = count


def _commonest(counts: Counter[str]) -> str:
    names = [repr(name[:40]) for name, _ in counts.most_common(SHOWN_NAMES)]
    return ", ".join([*names, "..."] if len(counts) > SHOWN_NAMES else names)
