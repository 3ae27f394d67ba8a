"""From the rows that a reader found to a stored, audited dataset."""

from pathlib import Path

from modeling_shared.post_error import PostError

from .audit import audit
from .card import is_dataset, read_card
from .copies import Copies, PictureHashes, hash_pictures
from .corpus import Corpus
from .schema import TEACHER_FEATURES
from .sources import gossipcop, mediaeval, pheme, weibo, weibo21
from .sources.benchmark_files import Download
from .splits import TEST_SIZE, VALIDATION_SIZE, assign_splits
from .storage import lock_dataset, read_dataset, write_dataset
from .tables.writing import write_table

BENCHMARKS = {"mediaeval": mediaeval, "pheme": pheme, "weibo": weibo, "weibo21": weibo21, "gossipcop": gossipcop}
LEFT_OUT_FILE = "left_out.csv"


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
) -> None:
    """Check every picture, split, audit and write. Rows that cannot be kept join `corpus.left_out`."""
    check_output_folder(output)
    hashes = hash_pictures(row.picture for row in corpus.rows)
    _leave_out_unreadable(corpus, hashes)
    if not corpus.rows:
        raise ValueError("no row could be kept" if corpus.left_out else "the source has no rows")
    copies = Copies(corpus.rows, hashes)
    how = assign_splits(corpus.rows, copies.groups, strategy, seed, test_size, validation_size)
    with lock_dataset(output):
        if is_dataset(output):
            _keep_teacher_columns(corpus, output)
        corpus.about.update(split=how, left_out=len(corpus.left_out), notes=dict(corpus.notes))
        if "source" not in corpus.about:
            corpus.about["unstored_columns"] = list(dict.fromkeys(name for row in corpus.rows for name in row.unstored))
        corpus.about["audit"] = audit(corpus, copies)
        write_dataset(corpus, output)
        if corpus.left_out:
            write_table(({"row": row, "reason": why} for row, why in corpus.left_out), output / LEFT_OUT_FILE)
        else:
            (output / LEFT_OUT_FILE).unlink(missing_ok=True)


def _leave_out_unreadable(corpus: Corpus, hashes: PictureHashes) -> None:
    kept = []
    for row in corpus.rows:
        if row.picture and isinstance(error := hashes[row.picture], PostError):
            corpus.left_out.append((row.origin, str(error)))
        else:
            kept.append(row)
    corpus.rows = kept


def _keep_teacher_columns(corpus: Corpus, output: Path) -> None:
    """They cost hours or money, so preparing again keeps them for every post that has not changed."""
    if not read_card(output)[0].get("teacher"):
        return
    old = read_dataset(output)
    answers = {
        (row.text, row.picture, row.id): {
            name: value for name, value in row.columns.items() if name in TEACHER_FEATURES
        }
        for row in old.rows
    }
    by_content = {key[:2]: columns for key, columns in answers.items() if columns}
    for row in corpus.rows:
        # By content too: where ids are only row numbers, one inserted row changes them all.
        if columns := answers.get((row.text, row.picture, row.id), by_content.get((row.text, row.picture))):
            row.columns.update(columns)
            corpus.notes["kept their teacher columns from the dataset that this one replaced"] += 1
    corpus.about["teacher"] = old.about["teacher"]
