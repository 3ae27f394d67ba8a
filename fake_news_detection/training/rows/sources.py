"""What `--dataset` may name: a prepared dataset, a table of labelled posts, or a memory."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.hub import is_repo_id
from dataset_scripts.sources import table
from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.times import keep_times
from fake_news_memory.store.database import is_memory
from fake_news_memory.store.verdict_store import VerdictStore
from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import LABELS

logger = logging.getLogger(__name__)


def read_datasets(sources: Sequence[str]) -> dict[str, Corpus]:
    """Read the datasets, keyed by the last part of their names, since a path is private.

    Keep the result: a corpus's pictures can be read only for as long as it exists.
    """
    names = [Path(source).resolve().name for source in sources]
    if len(set(names)) < len(names):
        repeated, _ = Counter(names).most_common(1)[0]
        raise ValueError(f"two of the datasets are both named {repeated}")
    return {name: _read_source(source) for name, source in zip(names, sources, strict=True)}


def _read_source(source: str) -> Corpus:
    path = Path(source)
    if is_repo_id(source) or not (path.is_file() or is_memory(path)):
        return read_dataset(source)
    corpus = _read_table(path) if path.is_file() else _read_memory(path)
    for origin, reason in corpus.left_out:
        logger.error("error: %s left out: %s", origin, reason)
    keep_times(corpus)
    for remark, count in corpus.notes.items():
        logger.info("%d rows %s", count, remark)
    for row in corpus.rows:
        row.split = row.split or "train"
    return corpus


def _read_table(path: Path) -> Corpus:
    try:
        return table.read(PostTable(path), LabelReader())
    except ValueError as error:
        raise ValueError(f"{error}\nThe flags for a table are those of `fake-news prepare table`") from error


def _read_memory(folder: Path) -> Corpus:
    """The verdicts that say fake or real, with their thumbnails for pictures."""
    corpus = Corpus()
    store = VerdictStore(folder, create=False)
    for verdict in store:
        if verdict["label"] is None:
            corpus.notes["are rated neither fake nor real, and are not used"] += 1
            continue
        row = Row(verdict["id"], verdict["text"] or "", Picture.of(verdict["thumbnail"]), time=verdict["date"])
        row.label = LABELS.index(verdict["label"])
        with corpus.reading(f"verdict {row.id}"):
            corpus.add(row)
    store.db.close()
    return corpus
