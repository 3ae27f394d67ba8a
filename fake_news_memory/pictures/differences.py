"""Where two aligned pictures differ by more than resizing, recompression and tone."""

import cv2
import numpy as np
from PIL import Image

from .comparing import scaling
from .lines import Frame

# These were set on training pictures (docs/benchmarks.md).
BLUR = 1.2
# Recompression keeps brightness better than colour.
COLOUR_BLUR = 2.5
COLOUR_WEIGHT = 0.6
# By the side of a patch, the largest mean difference in it, of 255. A changed letter is small and strong, and a
# pasted sky large and faint.
MAX_DIFFERENCE = {5: 11.0, 17: 6.0}
EDGE_ALLOWANCE = 0.25  # Of the local slope: resizing and recompression move edges most.
ROUGH_ALLOWANCE = 1.5  # The same, where corners aligned the two, and may be a pixel off.
TONE_SAMPLES = 4000
MIN_DETAIL = 12
JOINED_WITHIN = 13
MOST_FRAMES = 8


def altered_frames(new: Image.Image, known: Image.Image, transform: np.ndarray | None = None) -> list[Frame]:
    """The parts of the new picture that the known one shows otherwise. With no `transform`, they lie edge to edge."""
    if transform is None:
        size = min(new.size, known.size)
        ours, theirs = _smoothed(new, size), _smoothed(known, size)
        return _frames_of(_differs(ours, theirs, np.ones(size[::-1], bool), EDGE_ALLOWANCE))

    zoom = abs(np.linalg.det(transform)) ** 0.5
    scale = 0.7 * min(1, zoom)  # No finer than either has.
    size, known_size = _scaled(new.size, scale), _scaled(known.size, scale / zoom)
    shrunk = scaling(*np.divide(known_size, known.size)) @ transform @ scaling(*np.divide(new.size, size))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpAffine(
        _smoothed(known, known_size), shrunk[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    covered = cv2.warpAffine(np.ones(known_size[::-1], np.uint8), shrunk[:2], size, flags=flags)
    inside = cv2.erode(covered, np.ones((7, 7), np.uint8)).astype(bool)
    return _frames_of(_differs(_smoothed(new, size), theirs, inside, ROUGH_ALLOWANCE)) if inside.any() else []


def shared_frame(new: Image.Image, known: Image.Image, transform: np.ndarray) -> Frame:
    """Where the known picture lies in the new one."""
    corners = np.array([[x, y, 1] for x in (0, known.width) for y in (0, known.height)]) @ np.linalg.inv(transform).T
    places = (corners[:, :2] / new.size).clip(0, 1)
    return _rounded([*places.min(0), *places.max(0)])


def added_frames(new: Image.Image, shared: Frame) -> list[Frame]:
    """What the new picture shows above, below and beside the shared part. A flat border shows nothing."""
    grey = np.asarray(new.convert("L"))
    has_detail = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 2 * MIN_DETAIL
    left, top, right, bottom = (np.multiply(shared, new.size * 2) + np.array([-6, -6, 6, 6])).clip(0).astype(int)
    frames = []
    for strip in (np.s_[:top], np.s_[bottom:], np.s_[top:bottom, :left], np.s_[top:bottom, right:]):
        in_strip = np.zeros(grey.shape, np.uint8)
        in_strip[strip] = has_detail[strip]
        x, y, width, height = cv2.boundingRect(in_strip)
        if min(width, height) > 4:
            frames.append(_rounded(np.divide([x, y, x + width, y + height], new.size * 2)))
    return frames


def _differs(ours: np.ndarray, theirs: np.ndarray, inside: np.ndarray, allowance: float) -> np.ndarray:
    toned = _in_tone_of(ours, theirs, inside)
    slope = cv2.morphologyEx(toned, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(-1) / 2
    gap = ours - toned
    in_brightness = np.abs(cv2.cvtColor(gap, cv2.COLOR_RGB2GRAY))
    in_colour = np.abs(cv2.GaussianBlur(gap, (0, 0), COLOUR_BLUR)).max(-1)
    difference = np.maximum(in_brightness, COLOUR_WEIGHT * in_colour)
    excess = np.where(inside, (difference - allowance * slope).clip(0), 0).astype(np.float32)
    return np.any([cv2.blur(excess, (side, side)) > limit for side, limit in MAX_DIFFERENCE.items()], axis=0)


def _in_tone_of(ours: np.ndarray, theirs: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Their pixels under the one smooth change of colours that best explains ours, leaving out what fits it worst."""
    colours = theirs.reshape(-1, 3) / 255
    terms = np.hstack(
        [np.ones((len(colours), 1), np.float32), colours, colours**2, colours**3, colours * colours[:, [1, 2, 0]]]
    )
    places = np.flatnonzero(inside)
    sample = places[:: 1 + len(places) // TONE_SAMPLES]
    inputs = terms[sample].astype(np.float64)
    before, after = theirs.reshape(-1, 3)[sample], ours.reshape(-1, 3)[sample]
    targets = after
    errors = np.abs(after - before).max(1)
    for _ in range(4):
        is_used = errors <= 4 * np.median(errors) + 6
        used = inputs[is_used]
        # The penalty keeps the colours that few pixels have as they were, and so a pasted patch stands out.
        penalty = 1e-6 * len(used) * np.eye(terms.shape[1])
        weights = np.linalg.solve(used.T @ used + penalty, used.T @ (targets - before)[is_used])
        unclipped = before + inputs @ weights
        errors = np.abs(unclipped.clip(0, 255) - after).max(1)
        # A colour that is burnt out, as the fit expects, may be as far beyond white or black as it likes.
        targets = np.where(np.abs(after - 127.5) > 122, after + unclipped - unclipped.clip(0, 255), after)
    return (theirs + (terms @ weights.astype(np.float32)).reshape(theirs.shape)).clip(0, 255)


def _frames_of(differs: np.ndarray) -> list[Frame]:
    """Around its patches, largest first. Those that lie close together, as a line's words do, share one."""
    joined = cv2.dilate(differs.astype(np.uint8), np.ones((JOINED_WITHIN, JOINED_WITHIN), np.uint8))
    patches = sorted(cv2.connectedComponentsWithStats(joined)[2][1:].tolist(), key=lambda patch: -patch[4])
    sides = differs.shape[::-1] * 2
    return [_rounded(np.divide([x, y, x + w, y + h], sides)) for x, y, w, h, _ in patches[:MOST_FRAMES]]


def _smoothed(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    pixels = np.asarray(image.resize(size, Image.Resampling.LANCZOS), np.float32)
    return cv2.GaussianBlur(pixels, (0, 0), BLUR)


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _rounded(sides: np.ndarray | list[float]) -> Frame:
    left, top, right, bottom = np.round(sides, 3).tolist()
    return left, top, right, bottom
