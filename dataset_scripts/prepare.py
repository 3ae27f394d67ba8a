"""From the rows that a reader found to a stored, audited dataset."""

import logging
from codecs import BOM_UTF8
from itertools import chain, count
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
        row.origin, row.time = f"row {row.id}", row.columns.get("time")
    return corpus


def check_output_folder(output: Path) -> None:
    if output.is_file() or ((output / "README.md").exists() and not is_dataset(output)):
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
    how = assign_splits(corpus.rows, copies.groups, strategy, seed, test_size, validation_size)
    _warn_of_missing_labels(corpus)
    with lock_dataset(output):
        if is_dataset(output):
            keep_answers(corpus, output)
        corpus.about.update(split=how, left_out=len(corpus.left_out), notes=dict(corpus.notes))
        if "source" not in corpus.about:
            corpus.about["unstored_columns"] = list(dict.fromkeys(name for row in corpus.rows for name in row.unstored))
        corpus.about["audit"] = audit(corpus, copies)
        write_dataset(corpus, output)
        return _write_left_out(corpus, output)


def _leave_out_unreadable(corpus: Corpus, hashes: PictureHashes) -> None:
    kept = []
    for row in corpus.rows:
        if row.picture and isinstance(error := hashes[row.picture], PostError):
            corpus.left_out.append((row.origin, str(error)))
        else:
            kept.append(row)
    corpus.rows = kept


def _write_left_out(corpus: Corpus, output: Path) -> Path | None:
    """List the rows that were left out, in place of our earlier list. A user's file of that name stays."""
    names = chain(["left_out.csv"], (f"left_out_{number}.csv" for number in count(2)))
    path = next(output / name for name in names if _is_free_for_left_out(output / name))
    if not corpus.left_out:
        path.unlink(missing_ok=True)
        return None
    write_table((dict(zip(LEFT_OUT_COLUMNS, entry, strict=True)) for entry in corpus.left_out), path)
    return path


def _is_free_for_left_out(path: Path) -> bool:
    # Ours starts with a byte-order mark.
    return not path.exists() or (written_columns(path) == LEFT_OUT_COLUMNS and path.read_bytes().startswith(BOM_UTF8))


def _warn_of_missing_labels(corpus: Corpus) -> None:
    if all(row.label == UNLABELLED for row in corpus.rows):
        logger.warning(
            "warning: no row has a label, so nothing can be trained on these. "
            "Name the column with --label-column, or label a whole file with --label fake or --label real"
        )
        return
    for split in SPLITS:
        labels = {row.label for row in corpus.split(split)} - {UNLABELLED}
        if len(labels) == 1:
            logger.warning("warning: every labelled %s row is %s", split, LABELS[labels.pop()])
