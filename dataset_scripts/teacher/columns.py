"""Put a teacher's answers into a dataset's rows, and record where they came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..card import read_card
from ..corpus import Corpus, Row
from ..storage import lock_dataset, read_dataset, write_dataset
from .embedding import embed_chains


@contextmanager
def editing(folder: Path, embedder: str | None = None) -> Iterator[Corpus]:
    """The dataset as it is now, written back with its new chains embedded if the block ends well."""
    read_card(folder)
    with lock_dataset(folder):
        corpus = read_dataset(folder)
        yield corpus
        embed_chains(corpus, embedder)
        write_dataset(corpus, folder)


def set_answer(row: Row, column: str, value: Any) -> None:
    """Set a column, or with None clear it, and drop what was derived from its old value."""
    if column == "pseudo_label":
        row.columns.pop("pseudo_confidence", None)
    elif row.columns.get(column) != value:
        row.columns.pop(f"{column}_embedding", None)
    if value is None:
        row.columns.pop(column, None)
    else:
        row.columns[column] = value


def record_source(corpus: Corpus, column: str, source: dict[str, Any], cells_set: int) -> None:
    """Put `source` last in the card's list of where this column came from. If it set every cell, it stands alone."""
    if not cells_set:
        return
    sources_of = corpus.about.setdefault("teacher", {})
    others = [earlier for earlier in sources_of.get(column, []) if earlier != source]
    if cells_set == sum(column in row.columns for row in corpus.rows):
        others = []
    sources_of[column] = [*others, source]
