"""The store's vectors in RAM. Nothing here is saved: it is read from the store, and follows it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .database import VerdictStore

ROWS_PER_READ = 8192
CODE_WORDS = 6  # Of 64 bits.
SHORTLIST, MAX_PAIRS = 1024, 256


class Pair(NamedTuple):
    query: int
    number: int
    cosine: float


class StoredVectors:
    """Each vector also has a code: its side of 384 random planes. Two codes differ in proportion to the angle, so
    a scan of the codes, a sixteenth of the bytes, shortlists the vectors whose cosines are worth computing."""

    def __init__(self, store: VerdictStore, table: str) -> None:
        self.store, self.table = store, table
        self.numbers: list[int] = []
        self.vectors = torch.zeros(0, 0, dtype=torch.float16)
        self.codes = np.zeros((CODE_WORDS, 0), np.uint64)

    def nearest(self, queries: Tensor, min_cosine: float) -> list[Pair]:
        """Pairs of a query and a row of the table, nearest first. Some rows may have been removed since."""
        self._read_new_rows()
        pairs = []
        for query, code in enumerate(_codes(queries).T if self.numbers else ()):
            places = torch.from_numpy(self._shortlist(code))
            vectors = self.vectors.index_select(0, places)
            best = (vectors @ queries[query].half()).float().clamp(max=1).topk(min(MAX_PAIRS, len(places)))
            near = zip(places[best.indices].tolist(), best.values.tolist(), strict=True)
            pairs += [Pair(query, self.numbers[place], cosine) for place, cosine in near if cosine >= min_cosine]
        return sorted(pairs, key=lambda pair: -pair.cosine)[:MAX_PAIRS]

    def _shortlist(self, code: np.ndarray) -> np.ndarray:
        distances = np.zeros(len(self.numbers), np.int16)
        for words, word in zip(self.codes, code, strict=True):
            distances += np.bitwise_count(words[: len(distances)] ^ word)
        step = 1 + len(distances) // (16 * SHORTLIST)  # A sample places the cut well enough.
        limit = np.searchsorted(np.bincount(distances[::step]).cumsum(), SHORTLIST // step)
        return np.flatnonzero(distances <= limit)

    def _read_new_rows(self) -> None:
        query = f"SELECT number, vector FROM {self.table} WHERE number > ? ORDER BY number LIMIT {ROWS_PER_READ}"
        while rows := self.store.rows(query, self.numbers[-1] if self.numbers else 0):
            new = torch.frombuffer(bytearray().join(row[1] for row in rows), dtype=torch.float16).view(len(rows), -1)
            start, end = len(self.numbers), len(self.numbers) + len(rows)
            if end > len(self.vectors):  # With room to spare, so that an added verdict costs one row.
                old, self.vectors = self.vectors, new.new_empty(2 * end, new.shape[1])
                self.vectors[:start] = old[:start].reshape(start, new.shape[1])
                self.codes = np.pad(self.codes[:, :start], [(0, 0), (0, 2 * end - start)])
            self.vectors[start:end], self.codes[:, start:end] = new, _codes(new)
            self.numbers += [row[0] for row in rows]


def _codes(vectors: Tensor) -> np.ndarray:
    """(words, vectors)"""
    sides = (vectors.float() @ _planes(vectors.shape[1]) > 0).numpy()
    return np.packbits(sides, axis=1).view(np.uint64).T


@cache
def _planes(width: int) -> Tensor:
    return torch.randn(width, 64 * CODE_WORDS, generator=torch.Generator().manual_seed(0))
