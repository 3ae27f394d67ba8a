"""Answers that a teacher gave elsewhere, joined to a dataset by id."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import UNLABELLED, VIEWS
from modeling_shared.posts.post_error import PostError

from ..corpus import SPLITS, Corpus, Row
from ..ids import is_rounded_id
from ..tables.reading import read_table
from ..tables.records import Record, TableOptions
from .answers import UnusableAnswer, read_chain
from .columns import record_source, set_answer
from .questions import Answer

# The label comes before its confidence, since a new label clears the old confidence.
IMPORTABLE = (*(f"{view}_reasoning" for view in VIEWS), "pseudo_label", "pseudo_confidence")
UNNAMED = "not stated"


def import_answers(
    corpus: Corpus,
    file: Path,
    options: TableOptions,
    columns: Mapping[str, str],
    labels: LabelReader,
    teacher: str | None,
) -> Counter[str]:
    """Fill the dataset's columns from a file. Returns what became of the file's rows.

    `columns` maps a column of the dataset to the file's name for it. `options.needed` is the file's id column.
    """
    if unknown := [name for name in columns if name not in IMPORTABLE]:
        raise ValueError(f"cannot import {unknown[0]!r}; the columns are {', '.join(IMPORTABLE)}")
    columns = {column: columns[column] for column in IMPORTABLE if column in columns}
    rows_of: dict[str, list[Row]] = {}
    for row in corpus.rows:
        rows_of.setdefault(row.id.strip(), []).append(row)

    answers, report = _read_answers(file, options, columns, labels, rows_of)
    for post_id, answer in answers.items():
        for row in rows_of[post_id]:
            _set_answers(row, answer, report)
    for column, file_column in columns.items():
        source = {"model": teacher or UNNAMED, "file": file.name, "column": file_column}
        record_source(corpus, column, source, sum(report[f"{column} set in {split}"] for split in SPLITS))
    return report


def _read_answers(
    file: Path, options: TableOptions, columns: Mapping[str, str], labels: LabelReader, rows_of: dict[str, list[Row]]
) -> tuple[dict[str, dict[str, Any]], Counter[str]]:
    """The answers for each id that names one post, and the counts of the file's other rows."""
    report: Counter[str] = Counter()
    answers: dict[str, dict[str, Any]] = {}
    unseen = set(columns.values())
    for record in read_table(file, options):
        unseen = {name for name in unseen if not record.has(name)}
        try:
            record.check()
            post_id = (record.string(*options.needed) or "").strip()
        except PostError as error:
            raise ValueError(f"{record.origin}: {error}") from None
        if is_rounded_id(post_id):
            report["unmatched: a spreadsheet has rounded the id"] += 1
        elif post_id not in rows_of:
            report["unmatched: the id is not in the dataset"] += 1
        elif len({(row.text, row.picture) for row in rows_of[post_id]}) > 1:
            report["unmatched: different posts in the dataset have this id"] += 1
        else:
            answer = {
                column: _read_cell(record, column, file_column, labels) for column, file_column in columns.items()
            }
            if answers.setdefault(post_id, answer) != answer:
                raise ValueError(f"{record.origin}: id {post_id} comes twice, with different answers")
    if unseen:
        raise ValueError(f"{file} has no column named {unseen.pop()!r}")
    if not answers:
        raise ValueError(f"none of the {report.total():,} ids in {file} is in the dataset; check --id-column")
    return answers, report


def _set_answers(row: Row, answer: dict[str, Any], report: Counter[str]) -> None:
    label_is_unusable = "pseudo_label" in answer and answer["pseudo_label"] is None
    for column, value in answer.items():
        if value is None or (column == "pseudo_confidence" and label_is_unusable):
            report[f"{column} not set: the answer is empty, one word, a refusal or not a label"] += 1
        else:
            set_answer(row, column, value)
            report[f"{column} set in {row.split}"] += 1


def _read_cell(record: Record, column: str, file_column: str, labels: LabelReader) -> str | float | None:
    """The value for `column`, or None where the cell is empty or unusable."""
    try:
        text = record.string(file_column)
        if text is None:
            return None
        if column == "pseudo_label":
            label = labels(text, record.origin)
            return None if label == UNLABELLED else label
        if column == "pseudo_confidence":
            return _read_confidence(text, record.origin)
        return read_chain(Answer(text))
    except (PostError, UnusableAnswer):
        return None


def _read_confidence(text: str, origin: str) -> float:
    digits = text.strip().rstrip("%").replace(",", ".")
    scale = 100 if "%" in text else 1
    try:
        confidence = float(digits) / scale
    except ValueError:
        confidence = -1
    if not 0 <= confidence <= 1:
        raise ValueError(f"{origin}: the confidence {text!r} is not between 0 and 1, nor a percentage such as 85%")
    return confidence
