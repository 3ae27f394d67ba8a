"""From the rows that a reader found to a stored, audited dataset."""

import logging
from codecs import BOM_UTF8
from pathlib import Path

from modeling_shared.posts.post import LABELS, UNLABELLED
from modeling_shared.posts.post_error import PostError

from .audit.findings import audit
from .card import is_dataset
from .copies import Copies, PictureHashes, hash_pictures
from .corpus import SPLITS, Corpus
from .sources import gossipcop, mediaeval, pheme, weibo, weibo21
from .sources.benchmark_files import Download
from .splits import TEST_SIZE, VALIDATION_SIZE, assign_splits
from .storage import lock_dataset, read_dataset, write_dataset
from .tables.writing import write_table, written_columns
from .teacher.earlier_answers import keep_answers
from .times import TIME_COLUMN, keep_times

logger = logging.getLogger(__name__)

BENCHMARKS = {"mediaeval": mediaeval, "pheme": pheme, "weibo": weibo, "weibo21": weibo21, "gossipcop": gossipcop}
LEFT_OUT_COLUMNS = ["row", "reason"]


def read_benchmark(name: str, path: Path, images: Path | None = None) -> Corpus:
    corpus: Corpus = BENCHMARKS[name].read(Download(path, images))
    corpus.about.update(source=name, credit=BENCHMARKS[name].CREDIT)
    return corpus


def read_prepared(folder: Path) -> Corpus:
    """One of our own datasets, to be split anew with its teacher's columns and its credit."""
    corpus = read_dataset(folder)
    for row in corpus.rows:
        row.origin = f"row {row.id}"
        row.time = row.columns.get(TIME_COLUMN)
    return corpus


def check_output_folder(output: Path) -> None:
    has_other_readme = (output / "README.md").exists() and not is_dataset(output)
    if output.is_file() or has_other_readme:
        raise ValueError(f"{output} holds something other than a prepared dataset; choose another --output")


def prepare(
    corpus: Corpus,
    output: Path,
    strategy: str = "auto",
    seed: int = 0,
    test_size: float = TEST_SIZE,
    validation_size: float = VALIDATION_SIZE,
) -> Path | None:
    """Check every picture, split, audit and write.

    Rows that cannot be kept join `corpus.left_out`. Returns the file that lists them, if there are any.
    """
    check_output_folder(output)
    hashes = hash_pictures(row.picture for row in corpus.rows)
    _leave_out_unreadable(corpus, hashes)
    if not corpus.rows:
        raise ValueError("no row could be kept" if corpus.left_out else "the source has no rows")
    copies = Copies(corpus.rows, hashes)
    split_description = assign_splits(corpus.rows, copies.groups, strategy, seed, test_size, validation_size)
    _warn_of_missing_labels(corpus)
    if "source" not in corpus.about:
        keep_times(corpus)
    with lock_dataset(output):
        if is_dataset(output):
            keep_answers(corpus, output)
        corpus.about.update(split=split_description, left_out=len(corpus.left_out), notes=dict(corpus.notes))
        if "source" not in corpus.about:
            unstored = dict.fromkeys(name for row in corpus.rows for name in row.unstored)
            corpus.about["unstored_columns"] = list(unstored)
        corpus.about["audit"] = audit(corpus, copies)
        write_dataset(corpus, output)
        return _write_left_out(corpus, output)


def _leave_out_unreadable(corpus: Corpus, hashes: PictureHashes) -> None:
    kept = []
    for row in corpus.rows:
        hash_or_error = hashes[row.picture] if row.picture else None
        if isinstance(hash_or_error, PostError):
            corpus.left_out.append((row.origin, str(hash_or_error)))
        else:
            kept.append(row)
    corpus.rows = kept


def _write_left_out(corpus: Corpus, output: Path) -> Path | None:
    """List the rows that were left out, in place of our earlier list. A user's file of that name stays."""
    path = output / "left_out.csv"
    number = 1
    while not _is_free_for_left_out(path):
        number += 1
        path = output / f"left_out_{number}.csv"
    if not corpus.left_out:
        path.unlink(missing_ok=True)
        return None
    rows = (dict(zip(LEFT_OUT_COLUMNS, entry, strict=True)) for entry in corpus.left_out)
    write_table(rows, path)
    return path


def _is_free_for_left_out(path: Path) -> bool:
    """Whether nothing is at this path, or only a list that we wrote. Those start with a byte-order mark."""
    if not path.exists():
        return True
    return written_columns(path) == LEFT_OUT_COLUMNS and path.read_bytes().startswith(BOM_UTF8)


def _warn_of_missing_labels(corpus: Corpus) -> None:
    if all(row.label == UNLABELLED for row in corpus.rows):
        logger.warning(
            "warning: no row has a label, so training needs a teacher's (`annotate --task verdict`). "
            "Or name the column with --label-column, or label a whole file with --label fake or --label real"
        )
        return
    for split in SPLITS:
        labels = {row.label for row in corpus.split(split)} - {UNLABELLED}
        if len(labels) == 1:
            logger.warning("warning: every labelled %s row is %s", split, LABELS[labels.pop()])
