"""Look a described post up in the store: retrieve by cosine, then verify."""

from sqlite3 import Row

from torch import Tensor

from .claim_matching import MIN_QUOTING_COSINE, Claim, Likeness, compare_claims
from .memory_descriptors import DescribedPicture, stored_region
from .memory_index import StoredVectors
from .memory_matches import MAX_EVIDENCE, Match, best_matches
from .memory_store import VerdictStore
from .picture_matching import picture_similarity
from .posts import LABELS

PICTURES_VERIFIED, CLAIMS_VERIFIED = 6, 16
MIN_PICTURE_COSINE, NEARLY_EQUAL_COSINE = 0.45, 0.75

Pictures = dict[int, float]
Claims = dict[int, tuple[float, Likeness]]


class MemorySearch:
    def __init__(self, store: VerdictStore) -> None:
        self.store = store
        self.regions, self.claims = StoredVectors(store, "regions"), StoredVectors(store, "claims")

    def pictures_like(self, picture: DescribedPicture) -> Pictures:
        """The stored pictures that are this one, by number, with their similarities."""
        found: Pictures = {}
        tried: set[tuple[int, int]] = set()
        # The middle stands in for the last region, so a pair may come twice.
        for query, row, cosine in self.regions.nearest(picture.vectors, 2 * PICTURES_VERIFIED, MIN_PICTURE_COSINE):
            region = min(query, len(picture.regions) - 1)
            if row["picture"] in found or (region, row["number"]) in tried or len(tried) == PICTURES_VERIFIED:
                continue
            tried.add((region, row["number"]))
            ((thumbnail,),) = self.store.rows("SELECT thumbnail FROM pictures WHERE number = ?", row["picture"])
            known = stored_region(row, thumbnail)
            if similarity := picture_similarity(picture.regions[region], known, cosine >= NEARLY_EQUAL_COSINE):
                found[row["picture"]] = (similarity + cosine) / 2
        return found

    def claims_like(self, text: str, vector: Tensor) -> Claims:
        claim = Claim.of(text)
        return {
            row["number"]: (cosine, likeness)
            for _, row, cosine in self.claims.nearest(vector[None], CLAIMS_VERIFIED, MIN_QUOTING_COSINE)
            if (likeness := compare_claims(claim, Claim.of(row["text"]), cosine))
        }

    def matches(self, pictures: Pictures, claims: Claims, has_text: bool) -> list[Match]:
        """The verdicts on these pictures and claims. Of each, only the latest are read: a viral one has thousands."""
        wanted: list[dict[str, int | None]] = [{"picture": picture} for picture in pictures]
        wanted += [{"claim": claim} for claim, (_, likeness) in claims.items() if likeness >= Likeness.LIKELY]
        wanted += [
            {"claim": claim, "picture": picture} for claim in (claims if has_text else [None]) for picture in pictures
        ]
        verdicts: dict[str, Row] = {}
        for columns in wanted:
            conditions = " AND ".join(f"{name} IS ?" for name in columns)
            query = f"SELECT * FROM verdicts WHERE {conditions} AND label = ? ORDER BY date DESC, number DESC LIMIT ?"
            for label in LABELS:
                verdicts |= {row["id"]: row for row in self.store.rows(query, *columns.values(), label, MAX_EVIDENCE)}
        # Two posts without a text make the same claim: whatever the picture does.
        sides: dict = claims if has_text else {None: (0.0, Likeness.SAME_PHRASE)}
        unlike = (0.0, Likeness.DIFFERENT)
        return best_matches(
            Match(row, pictures.get(row["picture"], 0.0), *sides.get(row["claim"], unlike)) for row in verdicts.values()
        )
