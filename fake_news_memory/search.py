"""Look a described post up in the store: retrieve by cosine, then verify."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from sqlite3 import Row
from typing import NamedTuple

from torch import Tensor

from modeling_shared.posts.post import LABELS, Post

from .claims.comparing import MIN_QUOTING_COSINE, Claim, Likeness, compare_claims
from .descriptors import DescribedPicture, stored_region
from .matches import MAX_EVIDENCE, Match, best_matches
from .pictures.comparing import picture_similarity
from .store.database import VerdictStore
from .store.vectors import Pair, StoredVectors

PICTURES_VERIFIED, CLAIMS_VERIFIED = 6, 8
TRIED_MIRRORED = 2  # Mirroring barely moves a descriptor, so its original is among the very nearest.
MIN_PICTURE_COSINE, NEARLY_EQUAL_COSINE = 0.45, 0.75
_REGION = "SELECT corners, thumbnail FROM corners, pictures WHERE region = ? AND number = ?"
_ITS_VERDICTS = {"regions": "picture = (SELECT picture FROM regions WHERE number = value)", "claims": "claim = value"}

Pictures = dict[int, float]
Claims = dict[int | None, tuple[float, Likeness]]


class Fingerprint(NamedTuple):
    text: Tensor | None
    picture: Tensor | None

    def might_match(self, other: "Fingerprint") -> bool:
        limits = (MIN_QUOTING_COSINE, MIN_PICTURE_COSINE)
        for ours, theirs, limit in zip(self, other, limits, strict=True):
            # Less a margin, since stored vectors are rounded.
            if ours is not None and theirs is not None and ours.inner(theirs).max() > limit - 0.01:
                return True
        return False


class MemorySearch:
    def __init__(self, store: VerdictStore) -> None:
        self.store = store
        self.regions, self.claims = StoredVectors(store, "regions"), StoredVectors(store, "claims")

    def pictures_like(self, picture: DescribedPicture) -> Pictures:
        """The stored pictures that are this one, by number, with their similarities."""
        found: Pictures = {}

        def verify(pair: Pair, row: Row) -> bool:
            if row["picture"] not in found:
                (stored,) = self.store.rows(_REGION, pair.number, row["picture"])
                mirrored = picture.mirrored[pair.query] if pair in ranked[:TRIED_MIRRORED] else None
                sides = picture.regions[pair.query], mirrored, stored_region(row["box"], *stored)
                if similarity := picture_similarity(*sides, pair.cosine >= NEARLY_EQUAL_COSINE):
                    found[row["picture"]] = (similarity + pair.cosine) / 2
            return row["picture"] in found

        pairs: dict[tuple[int, int], Pair] = {}
        for query, number, cosine in self.regions.nearest(picture.vectors, MIN_PICTURE_COSINE):
            region = min(query, len(picture.regions) - 1)  # The middle stands in for the last region.
            pairs.setdefault((region, number), Pair(region, number, cosine))
        ranked = list(pairs.values())
        self._verify_nearest("regions", ranked, PICTURES_VERIFIED, verify)
        return found

    def claims_like(self, text: str, vector: Tensor) -> Claims:
        claim = Claim.of(text)
        found: Claims = {}

        def verify(pair: Pair, row: Row) -> bool:
            if likeness := compare_claims(claim, Claim.of(row["text"]), pair.cosine):
                found[pair.number] = (pair.cosine, likeness)
            return bool(likeness)

        self._verify_nearest("claims", self.claims.nearest(vector[None], MIN_QUOTING_COSINE), CLAIMS_VERIFIED, verify)
        return found

    def _verify_nearest(self, table: str, pairs: list[Pair], count: int, verify: Callable[[Pair, Row], bool]) -> None:
        def verify_first(some: Iterable[Pair], count: int) -> list[Pair]:
            query = f"SELECT * FROM {table} WHERE number = ?"
            stored = ((pair, row) for pair in some for row in self.store.rows(query, pair.number))
            matched, misses = [], 0
            for pair, row in islice(stored, count):
                if verify(pair, row):
                    matched.append(pair)
                elif matched and (misses := misses + 1) == 2:  # The copies have run out.
                    break
            return matched

        def labelled(some: list[Pair], label: str) -> list[Pair]:
            query = f"""SELECT value FROM json_each(?)
                WHERE EXISTS (SELECT 1 FROM verdicts WHERE {_ITS_VERDICTS[table]} AND label = ?)"""
            numbers = {row[0] for row in self.store.rows(query, json.dumps([pair.number for pair in some]), label)}
            return [pair for pair in some if pair.number in numbers]

        rest = iter(pairs)
        if len(matched := verify_first(rest, count)) >= count // 2:
            # The copies of a viral post fill the first places, and must not hide a verdict that disagrees with them.
            for label in LABELS:
                if not labelled(matched, label):
                    verify_first(labelled(list(rest), label), count // 3)

    def matches(self, post: Post, pictures: Pictures, claims: Claims) -> list[Match]:
        """The verdicts on these pictures and claims. Of each, only the latest are read: a viral one has thousands."""
        if not post.text:  # It makes the same claim as a verdict with none: whatever the picture does.
            claims = {None: (0.0, Likeness.SAME_PHRASE)}
        verdicts: dict[str, Row] = {}

        def read_all(**columns: int | None) -> bool:
            query = f"SELECT * FROM verdicts WHERE {' AND '.join(f'{name} IS ?' for name in columns)}"
            rows = self.store.rows(f"{query} LIMIT ?", *columns.values(), MAX_EVIDENCE + 1)
            if not (are_few := len(rows) <= MAX_EVIDENCE):
                query += f" AND label = ? ORDER BY date DESC, number DESC LIMIT {MAX_EVIDENCE}"
                rows = [row for label in LABELS for row in self.store.rows(query, *columns.values(), label)]
            verdicts.update({row["id"]: row for row in rows})
            return are_few

        viral = [picture for picture in pictures if not read_all(picture=picture)]
        for number, (_, likeness) in claims.items():
            if likeness < Likeness.LIKELY or not read_all(claim=number):
                for picture_number in viral:
                    read_all(claim=number, picture=picture_number)
        matches = []
        for row in verdicts.values():
            picture = pictures.get(row["picture"], 0.0)
            claim = claims.get(row["claim"], (0.0, Likeness.DIFFERENT))
            matches.append(Match(row, picture, *claim, has_other_picture=bool(post.picture and not picture)))
        return best_matches(matches)
