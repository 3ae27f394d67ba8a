"""Keep a teacher's answers when a dataset is prepared again, since they cost hours or money."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from modeling_shared.posts.pictures import Picture
from modeling_shared.saving.atomic_files import write_text

from ..card import read_card
from ..corpus import Corpus, Row
from ..schema import TEACHER_FEATURES
from ..storage import DamagedShard, read_shard
from ..tables.writing import json_line

logger = logging.getLogger(__name__)

Answers = dict[str, Any]


def keep_answers(corpus: Corpus, folder: Path) -> None:
    """Give the folder's answers to the new rows with the same post, and write the rest to a file beside the dataset."""
    about, files = read_card(folder)
    if not about.get("teacher"):
        return
    earlier = _read_what_can_be_read(folder, files)
    answered = [row for row in earlier.rows if _answers(row)]
    if not corpus.about.get("teacher"):  # A source that has answers of its own keeps those.
        _carry_over(earlier.rows, corpus)
        corpus.about["teacher"] = about["teacher"]
    kept = {_post_and_answers(row) for row in corpus.rows}
    unmatched = [row for row in answered if _post_and_answers(row) not in kept]
    if unmatched:
        _write_unmatched(unmatched, folder)


def _write_unmatched(rows: list[Row], folder: Path) -> None:
    records = [{"id": row.id, "text": row.text, **_written_answers(row)} for row in rows]
    lines = "".join(json_line(record) + "\n" for record in records)
    digest = hashlib.sha256(lines.encode()).hexdigest()[:8]
    file = folder / f"earlier_answers_{digest}.jsonl"
    write_text(file, lines)
    logger.warning(
        "warning: the teacher's answers on %d posts have no place in the new dataset. They are kept in %s, "
        "which `fake-news annotate --from-file` reads",
        len(rows),
        file,
    )


def _post_and_answers(row: Row) -> tuple[str, Picture | None, str]:
    return row.text, row.picture, json_line(_written_answers(row))


def _read_what_can_be_read(folder: Path, files: dict[str, list[str]]) -> Corpus:
    corpus = Corpus()
    for split, names in files.items():
        for name in names:
            try:
                read_shard(folder / name, split, corpus)
            except DamagedShard:
                logger.warning("warning: %s is damaged or missing, so the teacher's answers in it are not kept", name)
    return corpus


def _carry_over(earlier_rows: list[Row], corpus: Corpus) -> None:
    by_id = {(row.text, row.picture, row.id): _answers(row) for row in earlier_rows}
    # By content too: where ids are only row numbers, one inserted row changes them all.
    by_content = {(text, picture): answers for (text, picture, _), answers in by_id.items() if answers}
    for row in corpus.rows:
        answers = by_id.get((row.text, row.picture, row.id), by_content.get((row.text, row.picture)))
        if answers:
            row.columns.update(answers)
            corpus.notes["kept their teacher columns from the dataset that this one replaced"] += 1


def _answers(row: Row) -> Answers:
    return {name: row.columns[name] for name in TEACHER_FEATURES if name in row.columns}


def _written_answers(row: Row) -> Answers:
    """The answers without their embeddings, which can be made again."""
    return {name: value for name, value in _answers(row).items() if not name.endswith("_embedding")}
