"""How a post's pictures stand to a verdict's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .pictures.changes import WHOLE, Change
from .pictures.finding import PictureHit


@dataclass(frozen=True)
class AlbumMatch:
    """
    Args:
        hits: by the place of each of the post's pictures that shows one of the verdict's.
        others: the places of the rest.
        lacks_some: the verdict has pictures that the post lacks.
    """

    hits: Mapping[int, PictureHit]
    others: Sequence[int]
    lacks_some: bool

    @classmethod
    def of(cls, post_hits: Sequence[Mapping[int, PictureHit]], album: Sequence[int]) -> "AlbumMatch | None":
        """`post_hits` has, for each of the post's pictures, the stored ones that it shows. None if they share none."""
        hits = {}
        shown = set()
        for place, own_hits in enumerate(post_hits):
            shared = own_hits.keys() & album
            shown |= shared
            if shared:
                hits[place] = max((own_hits[number] for number in shared), key=_closeness)
        others = [place for place in range(len(post_hits)) if place not in hits]
        return cls(hits, others, len(shown) < len(album)) if hits else None

    @property
    def is_changed(self) -> bool:
        return any(hit.changes for hit in self.hits.values())

    @property
    def closeness(self) -> tuple[float, float]:
        return max(map(_closeness, self.hits.values()))

    @property
    def similarity(self) -> float:
        return max(hit.similarity for hit in self.hits.values())

    def differences(self) -> list[dict[str, str]]:
        return [difference for hit in self.hits.values() for difference in hit.differences]

    def boxes(self) -> list[dict[str, Any]]:
        changes = [(place, change) for place, hit in self.hits.items() for change in hit.changes]
        changes += [(place, Change("added", WHOLE)) for place in self.others]
        return [{"image": place, "change": change.kind, "box": list(change.frame)} for place, change in changes]


def _closeness(hit: PictureHit) -> tuple[float, float]:
    """Greater is nearer: a copy, then one with less of it altered, then by similarity."""
    frames = [change.frame for change in hit.changes if change.kind == "altered"]
    altered = sum((right - left) * (bottom - top) for left, top, right, bottom in frames)
    return -round(altered, 3) if hit.changes else 1.0, round(hit.similarity, 2)
