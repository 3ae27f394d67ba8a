"""The store's vectors in RAM, searched exactly. Nothing here is saved: it is read from the store, and follows it."""

from sqlite3 import Row

import torch
from torch import Tensor

from .memory_store import VerdictStore

ROWS_PER_READ = 8192


class StoredVectors:
    def __init__(self, store: VerdictStore, table: str) -> None:
        self.store, self.table = store, table
        self.numbers: list[int] = []
        self.vectors = torch.zeros(0, 0, dtype=torch.float16)

    def nearest(self, queries: Tensor, count: int, min_cosine: float) -> list[tuple[int, Row, float]]:
        """The `count` nearest pairs of a query and a row of the table, with their cosines, nearest first."""
        self._read_new_rows()
        if not self.numbers:
            return []
        # One query at a time: torch has a fast fp16 kernel for that on every processor, and not for matrices.
        cosines = torch.stack([self.vectors[: len(self.numbers)] @ query for query in queries.half()]).float()
        pairs: list[tuple[int, Row, float]] = []
        while True:
            best = cosines.flatten().topk(min(count - len(pairs), cosines.numel()))
            for cosine, pair in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                if cosine < min_cosine:
                    return pairs
                query, place = divmod(pair, len(self.numbers))
                cosines[query, place] = -1
                if rows := self.store.rows(f"SELECT * FROM {self.table} WHERE number = ?", self.numbers[place]):
                    pairs.append((query, rows[0], min(1.0, cosine)))
                else:  # Removed since it was read.
                    self.vectors[place] = 0
            if len(pairs) == count:
                return pairs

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
