"""Find the photo inside a border, a captioned frame or a screenshot."""

import numpy as np

Box = tuple[int, int, int, int]  # left, top, right, bottom

FLAT_TOLERANCE = 6
MIN_FILL = 0.25
MIN_SHARE, MAX_SHARE = 0.06, 0.85
MAX_ASPECT_RATIO = 3.5  # A longer block is a banner.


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


def middle(box: Box) -> Box:
    """The part that a caption above or below leaves alone."""
    left, top, right, bottom = box
    across, down = (right - left) // 12, (bottom - top) // 5
    return left + across, top + down, right - across, bottom - down


def flat_share(grey: np.ndarray) -> float:
    """How much of a picture is in its three commonest shades: most of a graphic, and little of a photo."""
    return float(np.sort(np.bincount(grey.ravel() >> 2))[-3:].sum() / grey.size)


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
