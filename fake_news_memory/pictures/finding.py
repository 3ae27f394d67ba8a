"""Find the stored pictures that a post shows: retrieve by cosine, then verify by aligning them."""

import json
from typing import NamedTuple

from ..store.database import Database
from ..store.vectors import Pair, StoredVectors
from .comparing import picture_similarity
from .describing import DescribedPicture, open_thumbnail, stored_region
from .sameness import is_same_picture

RETRIEVED = 256
VERIFIED = 6
TRIED_MIRRORED = 2  # Mirroring barely moves a vector, so its original is among the very nearest.
MIN_COSINE = 0.45
NEARLY_EQUAL_COSINE = 0.75
_REGION = """SELECT picture, box, corners, thumbnail FROM regions, corners, pictures
    WHERE regions.number = ? AND region = regions.number AND pictures.number = picture"""
_WITH_LABEL = """SELECT regions.number FROM json_each(?), regions WHERE regions.number = value
    AND EXISTS (SELECT 1 FROM verdicts WHERE verdicts.picture = regions.picture AND label = ?)"""


class PictureHit(NamedTuple):
    similarity: float
    is_same: bool  # Not only the same photo: nothing was cropped, added or changed.


class PictureFinder:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.vectors = StoredVectors(db, "regions")

    def matching(self, picture: DescribedPicture, digest: str) -> dict[int, PictureHit]:
        """The stored pictures that are this one, edited or not, by number."""
        hits: dict[int, PictureHit] = {}
        pairs = self._nearest_regions(picture)
        matched, tried = self._verify(picture, pairs, VERIFIED, hits, TRIED_MIRRORED)
        if len(matched) >= VERIFIED // 2:
            # The copies of a viral post fill the first places, and must not hide a verdict that disagrees with them.
            for label in ("real", "fake"):
                if not self._with_label(matched, label):
                    self._verify(picture, self._with_label(pairs[tried:], label), VERIFIED // 3, hits, 0)
        if hits:  # A picture that matches nothing, not even itself, is a blank or a placeholder.
            for number in self.db.column("SELECT number FROM pictures WHERE digest = ?", digest):
                hits[number] = PictureHit(1.0, True)
        return hits

    def nearest(self, picture: DescribedPicture, count: int) -> dict[int, float]:
        """The cosines of the nearest stored pictures, whatever they show, by number."""
        cosines: dict[int, float] = {}
        for pair in self.vectors.nearest(picture.vectors, -1, max(RETRIEVED, 8 * count)):
            for number in self.db.column("SELECT picture FROM regions WHERE number = ?", pair.number):
                cosines.setdefault(number, pair.cosine)
        return dict(list(cosines.items())[:count])

    def _nearest_regions(self, picture: DescribedPicture) -> list[Pair]:
        pairs: dict[tuple[int, int], Pair] = {}
        for query, number, cosine in self.vectors.nearest(picture.vectors, MIN_COSINE, RETRIEVED):
            region = min(query, len(picture.regions) - 1)  # The middle stands in for the last region.
            pairs.setdefault((region, number), Pair(region, number, cosine))
        return list(pairs.values())

    def _verify(
        self, picture: DescribedPicture, pairs: list[Pair], count: int, hits: dict[int, PictureHit], mirrorings: int
    ) -> tuple[list[Pair], int]:
        """Add what the first `count` pairs match to `hits`. Returns those that matched, and how many were read."""
        matched: list[Pair] = []
        misses_since_a_match = 0
        for place, pair in enumerate(pairs):
            if not count or misses_since_a_match == 2:  # In the latter case, the copies have run out.
                return matched, place
            for number, box, corners, thumbnail in self.db.rows(_REGION, pair.number):  # None if it was removed.
                count -= 1
                if number not in hits:
                    mirrored = picture.mirrored[pair.query] if place < mirrorings else None
                    known = stored_region(box, corners, thumbnail)
                    is_near = pair.cosine >= NEARLY_EQUAL_COSINE
                    if agreement := picture_similarity(picture.regions[pair.query], mirrored, known, is_near):
                        is_same = is_same_picture(picture.thumbnail, open_thumbnail(thumbnail))
                        hits[number] = PictureHit((agreement + pair.cosine) / 2, is_same)
                if number in hits:
                    matched.append(pair)
                elif matched:
                    misses_since_a_match += 1
        return matched, len(pairs)

    def _with_label(self, pairs: list[Pair], label: str) -> list[Pair]:
        numbers = set(self.db.column(_WITH_LABEL, json.dumps([pair.number for pair in pairs]), label))
        return [pair for pair in pairs if pair.number in numbers]
