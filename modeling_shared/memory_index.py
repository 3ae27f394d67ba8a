"""The store's vectors in RAM, searched exactly. Nothing here is saved: it is read from the store, and follows it."""

from typing import NamedTuple

import torch
from torch import Tensor

from .memory_store import VerdictStore

ROWS_PER_READ = 8192
MAX_PAIRS = 1024


class Pair(NamedTuple):
    query: int
    number: int
    cosine: float


class StoredVectors:
    def __init__(self, store: VerdictStore, table: str) -> None:
        self.store, self.table = store, table
        self.numbers: list[int] = []
        self.vectors = torch.zeros(0, 0, dtype=torch.float16)

    def nearest(self, queries: Tensor, min_cosine: float) -> list[Pair]:
        """Pairs of a query and a row of the table, nearest first. Some rows may have been removed since."""
        self._read_new_rows()
        if not self.numbers:
            return []
        # One query at a time: torch has a fast fp16 kernel for that on every processor, and not for matrices.
        cosines = torch.stack([self.vectors[: len(self.numbers)] @ query for query in queries.half()])
        near = (cosines >= min_cosine).nonzero()
        best = cosines[near[:, 0], near[:, 1]].float().clamp(max=1).topk(min(MAX_PAIRS, len(near)))
        pairs = zip(near[best.indices].tolist(), best.values.tolist(), strict=True)
        return [Pair(query, self.numbers[place], cosine) for (query, place), cosine in pairs]

    def _read_new_rows(self) -> None:
        query = f"SELECT number, vector FROM {self.table} WHERE number > ? ORDER BY number LIMIT {ROWS_PER_READ}"
        while rows := self.store.rows(query, self.numbers[-1] if self.numbers else 0):
            new = torch.frombuffer(bytearray().join(row[1] for row in rows), dtype=torch.float16).view(len(rows), -1)
            start, end = len(self.numbers), len(self.numbers) + len(rows)
            if end > len(self.vectors):  # With room to spare, so that an added verdict costs one row.
                old, self.vectors = self.vectors, new.new_empty(2 * end, new.shape[1])
                self.vectors[:start] = old[:start].reshape(start, new.shape[1])
            self.vectors[start:end] = new
            self.numbers += [row[0] for row in rows]
