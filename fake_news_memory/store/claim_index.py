"""What claims are found by: vectors, terms in SQLite's full-text index, and exact keys. It is all made from them."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Row
from typing import NamedTuple

import numpy as np

from .database import Database

# Claims that were indexed under an earlier version are indexed again when a memory opens.
INDEX_VERSION = 2


class IndexEntry(NamedTuple):
    """The text's comes first in each pair, and then the title's. An empty one has no vector."""

    terms: tuple[list[str], list[str]]
    vectors: tuple[bytes | None, bytes | None]
    keys: set[str]


class ClaimIndex:
    def __init__(self, db: Database) -> None:
        self.db = db
        # Of the terms that were read since `_revision`.
        self._counts: dict[str, int] = {}
        self._postings: dict[str, np.ndarray] = {}
        self._revision: object = None

    def has(self, digest: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM claims WHERE digest = ? AND index_version = ?", digest, INDEX_VERSION))

    def claim(self, number: int) -> Row:
        return self.db.rows("SELECT * FROM claims WHERE number = ?", number)[0]

    def is_fake(self, claim: int) -> bool:
        return bool(self.db.rows("SELECT 1 FROM verdicts WHERE claim = ? AND label = 'fake' LIMIT 1", claim))

    def outdated(self, count: int) -> list[Row]:
        return self.db.rows("SELECT * FROM claims WHERE index_version < ? LIMIT ?", INDEX_VERSION, count)

    def put(self, claim: int, entry: IndexEntry) -> None:
        """Within a transaction."""
        self.drop(claim)
        text_terms, title_terms = entry.terms
        self.db.rows(
            "INSERT INTO claim_terms (rowid, text, title) VALUES (?, ?, ?)", claim, *map(" ".join, entry.terms)
        )
        self._count_terms({*text_terms, *title_terms}, +1)
        for is_title, vector in enumerate(entry.vectors):
            if vector:
                self.db.rows("INSERT INTO claim_vectors VALUES (NULL, ?, ?, ?)", vector, claim, is_title)
        for key in entry.keys:
            self.db.rows("INSERT INTO claim_keys VALUES (?, ?)", key, claim)
        self.db.rows("UPDATE claims SET index_version = ? WHERE number = ?", INDEX_VERSION, claim)

    def drop(self, claim: int) -> None:
        """Within a transaction."""
        for text_terms, title_terms in self.terms_of([claim]).values():
            self._count_terms({*text_terms, *title_terms}, -1)
            self.db.rows("DELETE FROM claim_terms WHERE rowid = ?", claim)
            self.db.rows("DELETE FROM claim_vectors WHERE claim = ?", claim)
            self.db.rows("DELETE FROM claim_keys WHERE claim = ?", claim)

    def erase_dropped_terms(self) -> None:
        """Until its segments are merged, the full-text index only marks a row as deleted."""
        self.db.rows("INSERT INTO claim_terms (claim_terms) VALUES ('optimize')")

    def known_keys(self, keys: Iterable[str]) -> list[str]:
        query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM claim_keys WHERE key = value)"
        return self.db.column(query, json.dumps(list(keys)))

    def with_key(self, key: str, count: int) -> list[int]:
        """The latest claims that have it, for each label: a viral post's copies must not hide one that disagrees."""
        query = """SELECT claim FROM claim_keys AS keys WHERE key = ?
            AND EXISTS (SELECT 1 FROM verdicts WHERE claim = keys.claim AND label IS ?) ORDER BY claim DESC LIMIT ?"""
        return [claim for label in ("fake", "real", None) for claim in self.db.column(query, key, label, count)]

    def best_by_terms(self, terms: Sequence[str], count: int) -> list[int]:
        """The claims with the highest BM25 for any of these terms."""
        if not terms:
            return []
        query = " OR ".join(f'"{term}"' for term in terms)  # A term holds only letters, marks and digits.
        return self.db.column("SELECT rowid FROM claim_terms(?) ORDER BY bm25(claim_terms) LIMIT ?", query, count)

    def claim_counts(self, terms: Iterable[str]) -> dict[str, int]:
        """How many claims have each term, for those that any has. The empty term counts them all."""
        self._forget_if_changed()
        wanted = ["", *terms]
        unread = [term for term in wanted if term not in self._counts]
        query = "SELECT term, claims FROM term_counts WHERE term IN (SELECT value FROM json_each(?))"
        self._counts.update(map(tuple, self.db.rows(query, json.dumps(unread))))
        return {term: self._counts[term] for term in wanted if term in self._counts}

    def postings(self, terms: Iterable[str]) -> dict[str, np.ndarray]:
        """The claims that have each term."""
        self._forget_if_changed()
        wanted = set(terms)
        for term in wanted - self._postings.keys():
            self._postings[term] = np.array(self.db.column("SELECT rowid FROM claim_terms(?)", f'"{term}"'), int)
        return {term: self._postings[term] for term in wanted}

    def terms_of(self, claims: Sequence[int]) -> dict[int, tuple[list[str], list[str]]]:
        query = "SELECT rowid, text, title FROM claim_terms WHERE rowid IN (SELECT value FROM json_each(?))"
        return {claim: (text.split(), title.split()) for claim, text, title in self.db.rows(query, json.dumps(claims))}

    def vectors_of(self, claims: Sequence[int]) -> np.ndarray:
        """(claims, 2, width): of each one's text and title. Where it lacks one, the other stands in."""
        query = (
            "SELECT claim, vector FROM claim_vectors WHERE claim IN (SELECT value FROM json_each(?)) ORDER BY number"
        )
        stored: dict[int, list[bytes]] = {claim: [] for claim in claims}
        for claim, vector in self.db.rows(query, json.dumps(claims)):
            stored[claim].append(vector)
        data = b"".join(vectors[0] + vectors[-1] for vectors in stored.values())
        return np.frombuffer(data, np.float16).reshape(len(claims), 2, -1).astype(np.float32)

    def claims_of_vectors(self, numbers: Sequence[int]) -> list[int]:
        query = "SELECT claim FROM claim_vectors WHERE number IN (SELECT value FROM json_each(?))"
        return self.db.column(query, json.dumps(numbers))

    def _forget_if_changed(self) -> None:
        if (revision := self.db.revision()) != self._revision:
            self._counts = {}
            self._postings = {}
            self._revision = revision

    def _count_terms(self, terms: set[str], change: int) -> None:
        listed = json.dumps(["", *terms])
        self.db.rows(
            """INSERT INTO term_counts SELECT value, ? FROM json_each(?) WHERE true
            ON CONFLICT (term) DO UPDATE SET claims = claims + excluded.claims""",
            change,
            listed,
        )
        if change < 0:
            self.db.rows(
                "DELETE FROM term_counts WHERE claims = 0 AND term IN (SELECT value FROM json_each(?))", listed
            )
