"""Find the photo inside a border, a captioned frame or a screenshot, and the panels of a collage."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
from PIL import Image

Box = tuple[int, int, int, int]  # left, top, right, bottom

FLAT_TOLERANCE = 6
MIN_FILL = 0.25
MIN_SHARE, MAX_SHARE = 0.06, 0.85
MAX_ASPECT_RATIO = 3.5  # A longer block is a banner.
LONGEST_SIDE = 2048
MIN_PANEL_SIDE = 64
MIN_SEAM_SHARE = 0.55
MAX_PANELS = 12


def within(image: Image.Image, side: int) -> Image.Image:
    """Shrunk, if need be, to as many pixels as a square of this side has."""
    scale = min(1, side / (image.width * image.height) ** 0.5, LONGEST_SIDE / max(image.size))
    width, height = (max(1, round(length * scale)) for length in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)


def find_regions(grey: np.ndarray) -> list[Box]:
    """The whole picture and, where a flat background surrounds a solid block, that block."""
    height, width = grey.shape
    left, top, right, bottom = 0, 0, width, height
    for _ in range(3):  # A border may lie within a screenshot.
        inner = _solid_block(grey[top:bottom, left:right])
        short, long = sorted([inner[2] - inner[0], inner[3] - inner[1]])
        if short * long < MIN_SHARE * grey.size or long > MAX_ASPECT_RATIO * short:
            break
        left, top, right, bottom = left + inner[0], top + inner[1], left + inner[2], top + inner[3]
    whole = (0, 0, width, height)
    return [whole, (left, top, right, bottom)] if (right - left) * (bottom - top) < MAX_SHARE * grey.size else [whole]


def find_panels(grey: np.ndarray, box: Box) -> list[Box]:
    """The parts into which straight seams cut this box, less those that are flat. None if it has no seam."""
    cut = cache(partial(_cut, grey))
    panels = [box]
    for _ in range(3):  # A row of a collage may have columns of its own, and one of those may have rows.
        panels = [part for panel in panels for part in cut(panel)]
    if panels == [box]:
        return []
    return [panel for panel in panels if flat_share(part_of(grey, panel)) < MAX_SHARE][:MAX_PANELS]


def part_of(pixels: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = box
    return pixels[top:bottom, left:right]


def middle(box: Box) -> Box:
    """The part that a caption above or below leaves alone."""
    left, top, right, bottom = box
    across, down = (right - left) // 12, (bottom - top) // 5
    return left + across, top + down, right - across, bottom - down


def flat_share(grey: np.ndarray) -> float:
    """How much of a picture is in its three commonest shades: most of a graphic, and little of a photo."""
    return float(np.sort(np.bincount(grey.ravel() >> 2))[-3:].sum() / grey.size)


def _cut(grey: np.ndarray, box: Box) -> list[Box]:
    """Along the direction with the clearer seam. What lies between two near seams is a gutter, and is dropped."""
    left, top, right, bottom = box
    part = part_of(grey, box)
    if min(part.shape) < MIN_PANEL_SIDE:
        return [box]
    between_columns, between_rows = _seam_shares(part), _seam_shares(part.T)
    column_spans, row_spans = _spans(between_columns), _spans(between_rows)
    columns = [(left + start, top, left + end, bottom) for start, end in column_spans]
    rows = [(left, top + start, right, top + end) for start, end in row_spans]
    cuts = [columns, rows] if between_columns.max() > between_rows.max() else [rows, columns]
    return next((cut for cut in cuts if cut and cut != [box]), [box])


def _seam_shares(grey: np.ndarray) -> np.ndarray:
    """For each column, the share of rows in which the step across it is much larger than those on either side."""
    padded = np.pad(grey.astype(np.int16), [(0, 0), (4, 4)], mode="edge")
    steps = np.abs(padded[:, 2:] - padded[:, :-2])  # Over two pixels, since resizing softens a seam.
    across, before, after = steps[:, 3:-3], steps[:, :-6], steps[:, 6:]
    is_edge = across > 1.5 * np.maximum(before, after) + 2
    is_beside_a_gutter = (across > 12) & (np.minimum(before, after) < 0.2 * across)
    return (is_edge | is_beside_a_gutter).mean(0)


def _spans(seam_shares: np.ndarray) -> list[tuple[int, int]]:
    seams = [0, *np.flatnonzero(seam_shares >= MIN_SEAM_SHARE).tolist(), len(seam_shares)]
    return [(start, end) for start, end in pairwise(seams) if end - start >= MIN_PANEL_SIDE]


def _solid_block(grey: np.ndarray) -> Box:
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    background = np.convolve(np.bincount(rim, minlength=256), np.ones(3), "same").argmax()
    if (np.abs(rim - background) <= FLAT_TOLERANCE).mean() < 0.3:
        return 0, 0, grey.shape[1], grey.shape[0]
    # Lines of text leave gaps between them, so they make short runs where a photo makes a long one.
    filled = np.abs(grey - background) > FLAT_TOLERANCE
    top, bottom = _longest_run(filled.mean(1))
    left, right = _longest_run(filled[top:bottom].mean(0))
    return left, top, right, bottom


def _longest_run(fill: np.ndarray) -> tuple[int, int]:
    starts, ends = np.flatnonzero(np.diff(fill >= MIN_FILL * fill.max(), prepend=0, append=0)).reshape(-1, 2).T
    best = (ends - starts).argmax()
    return int(starts[best]), int(ends[best])
