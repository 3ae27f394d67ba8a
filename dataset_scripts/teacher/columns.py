"""Put a teacher's answers into a dataset's rows, and record where they came from."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..card import read_card
from ..corpus import Corpus, Row
from ..storage import lock_dataset, read_dataset, write_dataset
from .embedding import embed_chains

MIN_CHAIN_WORDS = 2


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
    if row.columns.get(column) != value:
        row.columns.pop("pseudo_confidence" if column == "pseudo_label" else f"{column}_embedding", None)
    if value is None:
        row.columns.pop(column, None)
    else:
        row.columns[column] = value


def record_source(corpus: Corpus, column: str, source: dict[str, Any]) -> None:
    sources = corpus.about.setdefault("teacher", {}).setdefault(column, [])
    sources[:] = [*(one for one in sources if one != source), source]


def is_chain(text: str) -> bool:
    """Whether there is any reasoning in an answer such as "Fake.". Chinese counts three characters to a word."""
    han = len(re.findall(r"[\u4e00-\u9fff]", text))
    return han // 3 + len(re.findall(r"[^\W\u4e00-\u9fff]+", text)) >= MIN_CHAIN_WORDS
