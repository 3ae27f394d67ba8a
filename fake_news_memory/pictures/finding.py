"""Find the stored pictures that a post shows: retrieve by cosine, verify by aligning them, and see what has changed."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from sqlite3 import Row
from typing import NamedTuple

from modeling_shared.posts.pictures import DECODING_THREADS, Picture

from ..store.pictures import PictureStore
from ..store.vectors import Pair, StoredVectors
from .changes import Change, Side, changed_picture_words, changes_between, only_share_a_template
from .comparing import Region, overlay
from .describing import DescribedPicture, open_thumbnail
from .lines import from_json, kept_share, main_words

RETRIEVED = 256
VERIFIED = 6
VERIFIED_PER_PANEL = 2
TRIED_MIRRORED = 2  # Mirroring barely moves a vector, so its original is among the very nearest.
MIN_COSINE = 0.45
MIN_MIRRORED_COSINE = 0.53  # On training photos, no mirrored copy was farther than this.
NEARLY_EQUAL_COSINE = 0.75
MIN_KEPT_IN_PHOTO = 0.3  # Of a stored picture's main words. With fewer, it says something else.


class PictureHit(NamedTuple):
    """With no `changes` it is a copy. `differences` are those in its words. `is_reworded`: it claims another thing."""

    similarity: float
    changes: Sequence[Change] = ()
    differences: Sequence[dict[str, str]] = ()
    is_reworded: bool = False


class Candidate(NamedTuple):
    region: Region
    stored_region: int
    cosine: float


class Retrieved(NamedTuple):
    """Each list is nearest first."""

    for_regions: list[Candidate]
    for_panels: list[list[Candidate]]


class PictureFinder:
    def __init__(self, pictures: PictureStore) -> None:
        self.pictures = pictures
        self.vectors = StoredVectors(pictures.db, "regions")

    def matching(self, pictures: Mapping[Picture, DescribedPicture]) -> dict[Picture, dict[int, PictureHit]]:
        """For each, the stored pictures that it shows, edited or not, by number. Some may since have been removed.

        Call it outside a transaction, which would shut out the threads that verify.
        """
        retrieved = [self._retrieve(described) for described in pictures.values()]
        own_numbers = [self.pictures.number_of(picture.digest) for picture in pictures]
        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            hits = pool.map(self._verify_all, pictures.values(), retrieved, own_numbers)
        return dict(zip(pictures, hits, strict=True))

    def nearest(self, picture: DescribedPicture, count: int) -> dict[int, float]:
        """The cosines of the nearest stored pictures, whatever they show, by number."""
        cosines: dict[int, float] = {}
        for pair in self.vectors.nearest(picture.vectors, -1, max(RETRIEVED, 8 * count)):
            for number in self.pictures.db.column("SELECT picture FROM regions WHERE number = ?", pair.number):
                cosines.setdefault(number, pair.cosine)
        return dict(list(cosines.items())[:count])

    def _retrieve(self, picture: DescribedPicture) -> Retrieved:
        panels_start = len(picture.vectors) - len(picture.panels)
        pairs = self.vectors.nearest(picture.vectors[:panels_start], MIN_COSINE, RETRIEVED)
        for_regions = _candidates(pairs, [*picture.regions, picture.regions[-1]])  # The middle stands in for the last.
        for_panels = [
            _candidates(self.vectors.nearest(vector[None], MIN_COSINE, VERIFIED), [panel])
            for panel, vector in zip(picture.panels, picture.vectors[panels_start:], strict=True)
        ]
        return Retrieved(for_regions, for_panels)

    def _verify_all(
        self, picture: DescribedPicture, retrieved: Retrieved, own_number: int | None
    ) -> dict[int, PictureHit]:
        hits: dict[int, PictureHit] = {}

        def verify(candidates: list[Candidate], count: int, mirrorings: int = 0) -> tuple[list[Candidate], int]:
            return self._verify(picture, candidates, count, mirrorings, hits, own_number)

        matched, tried = verify(retrieved.for_regions, VERIFIED, TRIED_MIRRORED)
        if len(matched) >= VERIFIED // 2:
            # The copies of a viral post fill the first places, and must not hide a verdict that disagrees with them.
            for label in ("real", "fake"):
                if not self._with_label(matched, label):
                    verify(self._with_label(retrieved.for_regions[tried:], label), VERIFIED // 3)
        for candidates in retrieved.for_panels:
            verify(candidates, VERIFIED_PER_PANEL)
        if hits and own_number:  # A picture that matches nothing, not even itself, is a blank or a placeholder.
            hits[own_number] = PictureHit(1.0)
        return hits

    def _verify(
        self,
        picture: DescribedPicture,
        candidates: list[Candidate],
        count: int,
        mirrorings: int,
        hits: dict[int, PictureHit],
        own_number: int | None,
    ) -> tuple[list[Candidate], int]:
        """Add what the first `count` match to `hits`. Returns those that matched, and how many were read."""
        matched: list[Candidate] = []
        misses_since_a_match = 0
        for place, candidate in enumerate(candidates):
            if not count or misses_since_a_match == 2:  # In the latter case, the copies have run out.
                return matched, place
            stored = self.pictures.region(candidate.stored_region)
            if stored is None:  # It was removed.
                continue
            count -= 1
            number = stored["picture"]
            may_be_mirrored = place < mirrorings and candidate.cosine >= MIN_MIRRORED_COSINE
            hit = hits.get(number) or _compare(picture, candidate, stored, may_be_mirrored, number == own_number)
            if hit:
                hits[number] = hit
                matched.append(candidate)
            elif matched:
                misses_since_a_match += 1
        return matched, len(candidates)

    def _with_label(self, candidates: list[Candidate], label: str) -> list[Candidate]:
        numbers = self.pictures.regions_with_label([candidate.stored_region for candidate in candidates], label)
        return [candidate for candidate in candidates if candidate.stored_region in numbers]


def _compare(
    picture: DescribedPicture, candidate: Candidate, stored: Row, may_be_mirrored: bool, is_same_file: bool
) -> PictureHit | None:
    known = Region(open_thumbnail(stored["thumbnail"]), tuple(json.loads(stored["box"])), stored["corners"])
    found = overlay(candidate.region, known, may_be_mirrored, candidate.cosine >= NEARLY_EQUAL_COSINE)
    if not found:
        return None
    similarity = (found.agreement + candidate.cosine) / 2
    ours, theirs = picture.reading.lines, from_json(stored["lines"])
    sides = Side(picture.thumbnail, ours), Side(known.thumbnail, theirs)
    changes = [] if is_same_file else changes_between(*sides, found.transform)
    if not changes:
        return PictureHit(similarity)
    if candidate.region.is_graphic and known.is_graphic and only_share_a_template(ours, theirs):
        return None
    is_reworded = bool(main_words(ours)) and kept_share(theirs, ours) < MIN_KEPT_IN_PHOTO
    return PictureHit(similarity, changes, changed_picture_words(ours, theirs), is_reworded)


def _candidates(pairs: list[Pair], regions: list[Region]) -> list[Candidate]:
    """Each pair of regions once, nearest first."""
    candidates: dict[tuple[int, int], Candidate] = {}
    for query, number, cosine in pairs:
        candidates.setdefault((id(regions[query]), number), Candidate(regions[query], number, cosine))
    return list(candidates.values())
