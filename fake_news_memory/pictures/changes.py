"""What a post's picture changes in a stored one that it shows. Only one that changes nothing is a copy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from PIL import Image

from ..claims.texts import Text
from ..claims.wording import changed_words
from .differences import added_frames, altered_frames, shared_frame
from .lines import Frame, Line, all_words, kept_share, prose_words

MAX_STRETCH = 0.02
MIN_SCALE = 0.25  # A much smaller copy could hide a change.
MAX_DRIFT = 0.015  # Of a corner, as a share of the side, in pictures that lie edge to edge.
# A line that was read with less confidence often reads otherwise in a plain copy.
SURE_CONFIDENCE = 0.95
MIN_KEPT_IN_GRAPHIC = 0.5
SENTENCE_WORDS = 6
WHOLE: Frame = (0.0, 0.0, 1.0, 1.0)
_LOOK_ALIKES = str.maketrans("oil|", "0111")
_UNCOMPARED = regex.compile(r"[^\p{L}\p{N}\p{Sc}%]")


class Side(NamedTuple):
    thumbnail: Image.Image
    lines: Sequence[Line]


class Change(NamedTuple):
    """
    Args:
        kind: "altered", "added" beside the stored picture, or "reframed": cropped, bordered, turned or mirrored.
        frame: in the post's picture. For "reframed", where the stored one lies in it.
    """

    kind: str
    frame: Frame


def changes_between(new: Side, known: Side, transform: np.ndarray) -> list[Change]:
    """`transform` maps the new thumbnail's pixels to the known one's."""
    if _is_same_shape(new.thumbnail, known.thumbnail):
        frames = altered_frames(new.thumbnail, known.thumbnail) or _reworded_frames(new.lines, known.lines)
        if not frames or _lies_edge_to_edge(new.thumbnail, known.thumbnail, transform):
            return [Change("altered", frame) for frame in frames]
    shared = shared_frame(new.thumbnail, known.thumbnail, transform)
    altered = [Change("altered", frame) for frame in altered_frames(new.thumbnail, known.thumbnail, transform)]
    added = [Change("added", frame) for frame in added_frames(new.thumbnail, shared)]
    return [*altered, *added, Change("reframed", shared)]


def changed_picture_words(new: Sequence[Line], known: Sequence[Line]) -> list[dict[str, str]]:
    """As in an entry's "differences". Lines that both pictures have are left out."""
    ours, theirs = all_words(_lacking_in(new, known)), all_words(_lacking_in(known, new))
    return changed_words(Text(ours).words, Text(theirs).words)


def only_share_a_template(new: Sequence[Line], known: Sequence[Line]) -> bool:
    """For two flat graphics, such as screenshots of one site: whether what they say has little in common."""
    if max(kept_share(known, new), kept_share(new, known)) < MIN_KEPT_IN_GRAPHIC:
        return True
    # A short post is too little of its screenshot to be told from the site's own words, except by having changed.
    ours, theirs = _lacking_in(new, known), _lacking_in(known, new)
    shares_a_sentence = any(len(prose_words(line.text)) >= SENTENCE_WORDS for line in new if line not in ours)
    our_words, their_words = ({word for line in lines for word in prose_words(line.text)} for lines in (ours, theirs))
    fewer = min(len(our_words), len(their_words))
    return not shares_a_sentence and fewer >= 3 and len(our_words & their_words) < MIN_KEPT_IN_GRAPHIC * fewer


def _reworded_frames(new: Sequence[Line], known: Sequence[Line]) -> list[Frame]:
    """A letter of small print may be too little of a thumbnail to see, but it was read at full size."""
    ours, theirs = (
        [line for line in lines if line.confidence >= SURE_CONFIDENCE]
        for lines in (_lacking_in(new, known), _lacking_in(known, new))
    )
    return [line.frame for line in ours if any(_overlap(line.frame, other.frame) for other in theirs)]


def _lacking_in(lines: Sequence[Line], others: Sequence[Line]) -> list[Line]:
    """Those that the others do not have at the same place, however they are cut into lines."""
    lacking = []
    for line in lines:
        there = sorted((other for other in others if _overlap(line.frame, other.frame)), key=lambda one: one.frame)
        if _letters(line.text) not in "".join(_letters(other.text) for other in there or others):
            lacking.append(line)
    return lacking


def _letters(text: str) -> str:
    return _UNCOMPARED.sub("", text.casefold().translate(_LOOK_ALIKES))


def _overlap(first: Frame, second: Frame) -> bool:
    """Whether they share some width, and half of the lower one's height."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return width > 0 and height > 0.5 * min(first[3] - first[1], second[3] - second[1])


def _is_same_shape(new: Image.Image, known: Image.Image) -> bool:
    stretch = (new.width / new.height) / (known.width / known.height)
    return abs(stretch - 1) <= MAX_STRETCH and new.width >= MIN_SCALE * known.width


def _lies_edge_to_edge(new: Image.Image, known: Image.Image, transform: np.ndarray) -> bool:
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    moved = np.c_[corners * new.size, np.ones(4)] @ transform.T
    return bool(np.abs(moved[:, :2] / known.size - corners).max() <= MAX_DRIFT)
