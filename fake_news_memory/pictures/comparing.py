"""Whether two pictures are one: align them by their corners, then compare their detail tile by tile.

Corners alone would join any two pictures that share a logo or a typeface. Asking that most of the aligned detail
agrees does not, and still allows for a caption over part of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from .regions import Box, flat_share

CORNER = np.dtype([("place", "<f2", 2), ("bits", "u1", 32)])
MAX_CORNERS, MIN_CORNERS = 300, 8
MAX_STRETCH, MAX_ZOOM = 2.0, 6.0
FINE_PIXELS, COARSE_PIXELS, TILE = 200**2, 72**2, 12
MIN_OVERLAP = 0.5
MIN_CONTRAST, MIN_CORRELATION = 1.5, 0.6
# Less detail than this is a blank, an icon or a word or two on a flat ground, which identifies nothing.
MIN_DETAILED_SHARE, MIN_DETAILED_TILES = 0.15, 12
MIN_MARKS, MIN_INK = 40, 64  # A sentence on a flat ground does.
MIN_SHARE_OF_BUSIER = 0.3  # Or a dark photo under a banner would match all that have the banner.
# Two graphics from one template differ only in their words, so nearly all of a graphic must agree.
MIN_AGREEMENT = {"photo": 0.5, "graphic": 0.9, "smooth": 0.9}
GRAPHIC_FLAT_SHARE = 0.6


@dataclass
class Region:
    """A box of a thumbnail. Its pixels and corners are made when they are first needed, as most never are."""

    thumbnail: Image.Image
    box: Box
    corner_bytes: bytes | None = None
    is_mirrored: bool = False

    @property
    def is_part(self) -> bool:
        return self.box != (0, 0, *self.thumbnail.size)

    @cached_property
    def grey(self) -> np.ndarray:
        grey = np.asarray(self.thumbnail.crop(self.box).convert("L"))
        return np.ascontiguousarray(grey[:, ::-1] if self.is_mirrored else grey)

    @property  # In Python 3.11, `cached_property` lets only one thread at a time compute.
    def corners(self) -> np.ndarray:
        if self.corner_bytes is None:
            self.corner_bytes = _find_corners(self.grey).tobytes()
        return np.frombuffer(self.corner_bytes, CORNER)

    @cached_property
    def mirrored(self) -> "Region":
        return Region(self.thumbnail, self.box, is_mirrored=True)

    @property
    def to_thumbnail(self) -> np.ndarray:
        """The 3 x 3 map from its pixels to the thumbnail's."""
        left, top, right, _ = self.box
        across = [-1, 0, right - 1] if self.is_mirrored else [1, 0, left]
        return np.array([across, [0, 1, top], [0, 0, 1]])

    @cached_property
    def is_graphic(self) -> bool:
        return flat_share(self.grey[::3, ::3]) > GRAPHIC_FLAT_SHARE

    @cached_property
    def is_wordy(self) -> bool:
        """Whether it has as many separate marks as a sentence has letters."""
        ink = cv2.absdiff(self.grey, np.full_like(self.grey, np.median(self.grey)))
        marks = cv2.threshold(ink, 0, 255, cv2.THRESH_OTSU)[1]
        return ink.max() >= MIN_INK and cv2.connectedComponents(marks)[0] > MIN_MARKS


class Overlay(NamedTuple):
    agreement: float  # The share of their detail on which the two agree.
    transform: np.ndarray  # 3 x 3, from the new thumbnail's pixels to the known one's.


def overlay(new: Region, known: Region, may_be_mirrored: bool, nearly_equal: bool) -> Overlay | None:
    """How the two lie over each other; None where they are different pictures.

    Regions whose descriptors are `nearly_equal` are also tried edge to edge, since a smooth picture has few corners.
    """
    for side, transform, pixels in _alignments(new, known, may_be_mirrored, nearly_equal):
        graphics = new.is_graphic and known.is_graphic
        if graphics and (pixels == COARSE_PIXELS or (new.is_part and known.is_part)):  # The latter: a shared logo.
            break
        kind = "graphic" if graphics else "smooth" if pixels == COARSE_PIXELS else "photo"
        if (share := _agreement(side, known, transform, pixels)) >= MIN_AGREEMENT[kind]:
            return Overlay(share, known.to_thumbnail @ transform @ np.linalg.inv(side.to_thumbnail))
    return None


def _find_corners(grey: np.ndarray) -> np.ndarray:
    detector = cv2.ORB.create(MAX_CORNERS, edgeThreshold=16, fastThreshold=7)
    points, bits = detector.detectAndCompute(grey, None) if min(grey.shape) > 32 else ((), None)
    corners = np.zeros(len(points), CORNER)
    if points:
        corners["place"], corners["bits"] = [point.pt for point in points], bits
    return corners


def _alignments(
    new: Region, known: Region, may_be_mirrored: bool, nearly_equal: bool
) -> Iterator[tuple[Region, np.ndarray, int]]:
    """Each way to lay one over the other that is worth comparing, and in how many pixels."""
    for side in (new, new.mirrored) if may_be_mirrored else (new,):
        if (transform := _align(side, known)) is not None:
            yield side, transform, FINE_PIXELS
    if nearly_equal:
        height_ratio, width_ratio = np.divide(known.grey.shape, new.grey.shape)
        yield from ((new, scaling(width_ratio, height_ratio), pixels) for pixels in (FINE_PIXELS, COARSE_PIXELS))


def _align(new: Region, known: Region) -> np.ndarray | None:
    """The 3 x 3 affine map from the new region's pixels to the known one's."""
    if min(len(new.corners), len(known.corners)) < MIN_CORNERS:
        return None
    bits = (np.ascontiguousarray(region.corners["bits"]) for region in (new, known))
    distances, nearest = cv2.batchDistance(*bits, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)  # type: ignore
    clear = np.flatnonzero((distances[:, 0] < 0.85 * distances[:, 1]) & (distances[:, 0] < 64))
    if len(clear) < MIN_CORNERS:
        return None
    places = new.corners["place"][clear].astype("f4"), known.corners["place"][nearest[clear, 0]].astype("f4")
    transform, fitting = cv2.estimateAffine2D(*places, ransacReprojThreshold=3, maxIters=500)
    if transform is None or fitting.sum() < MIN_CORNERS or not np.isfinite(transform).all():
        return None
    most, least = np.linalg.svd(transform[:, :2], compute_uv=False)
    plausible = least > 1 / MAX_ZOOM and most < min(MAX_ZOOM, MAX_STRETCH * least)
    return np.vstack([transform, [0, 0, 1]]) if plausible else None


def _agreement(new: Region, known: Region, transform: np.ndarray, pixels: int) -> float:
    zoom = abs(np.linalg.det(transform)) ** 0.5
    # Both are brought to one scale, no finer than either has.
    scale = min(1, 1 / zoom, (pixels / min(known.grey.size, new.grey.size * zoom**2)) ** 0.5)
    (moving, to_moving), (fixed, to_fixed) = _shrunk(new.grey, scale * zoom), _shrunk(known.grey, scale)
    transform = (to_fixed @ transform @ np.linalg.inv(to_moving))[:2]
    size = fixed.shape[::-1]
    covered = cv2.warpAffine(np.ones_like(moving), transform, size)
    if min(size) < TILE or covered.sum() < MIN_OVERLAP * min(fixed.size, moving.size):
        return 0.0
    ours, theirs = cv2.warpAffine(_detail(moving), transform, size), _detail(fixed)
    inside = _tile_means(covered) > 0.95
    our_power, their_power, shared = (
        _tile_means(a * b)[inside] for a, b in ((ours, ours), (theirs, theirs), (ours, theirs))
    )
    ours_detailed, theirs_detailed = our_power > MIN_CONTRAST**2, their_power > MIN_CONTRAST**2
    less, more = sorted([ours_detailed, theirs_detailed], key=np.count_nonzero)
    agreeing = (less & (shared > MIN_CORRELATION * np.sqrt(our_power * their_power))).sum()
    if agreeing < max(MIN_DETAILED_TILES, MIN_SHARE_OF_BUSIER * more.sum()):
        return 0.0
    if agreeing < MIN_DETAILED_SHARE * inside.sum() and not (new.is_graphic and known.is_graphic and known.is_wordy):
        return 0.0
    return float(agreeing / less.sum())  # A caption adds detail to one side only, so the other is the measure.


def _shrunk(grey: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    width, height = (max(1, round(side * scale)) for side in grey.shape[::-1])
    small = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA).astype("f4")
    return small, scaling(width / grey.shape[1], height / grey.shape[0])


def scaling(x: float, y: float) -> np.ndarray:
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _detail(grey: np.ndarray) -> np.ndarray:
    """Without the noise of compression, and without the shading that any two pictures may share."""
    return cv2.GaussianBlur(grey, (5, 5), 0.9) - cv2.blur(grey, (7, 7))


def _tile_means(values: np.ndarray) -> np.ndarray:
    rows, columns = values.shape[0] // TILE, values.shape[1] // TILE
    return cv2.resize(values[: rows * TILE, : columns * TILE], (columns, rows), interpolation=cv2.INTER_AREA)
