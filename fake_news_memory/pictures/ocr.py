"""Read the words in a picture, with the English and Chinese models that come inside RapidOCR's package."""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from modeling_shared.posts.pictures import Picture

from ..posts import Thumbnail
from .lines import Line, from_json
from .regions import LONGEST_SIDE, flat_share, within

# Each is the side of a square with as many pixels. Most photos end after a glance, which costs a tenth of a search.
GLANCED_SIDE = 256
SEARCHED_SIDE = 640
SEARCHED_PAGE_SIDE = 896
READ_SIDE = 1600
MIN_SIDE = 32
MIN_CONFIDENCE = 0.6
MIN_CHARACTERS = 2
LEGIBLE_CONFIDENCE = 0.9
PAGE_FLAT_SHARE = 0.7
SCREENSHOT_FLAT_SHARE = 0.5  # A page with a large photo on it.
MIN_WORD_ASPECT_RATIO = 1.5
REMEMBERED_PICTURES = 10_000
_SETTINGS = {
    "Global.log_level": "error",
    "Global.use_cls": False,
    "Global.use_preprocess_img": False,
    "Global.use_vertical_padding": False,
    "Global.text_score": 0.0,
    "Det.limit_type": "max",
    "Det.limit_side_len": LONGEST_SIDE,
    "Rec.rec_batch_num": 1,  # A batch pads every line to its longest.
    # Pictures are read side by side. Its own threads would spin on, and slow the encoders that come next.
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
}
_TASKS = {
    "glance": {"Global.use_rec": False, "EngineConfig.onnxruntime.enable_cpu_mem_arena": True},
    "search": {"Global.use_rec": False},
    "read": {"Global.use_det": False},
}


class Reading(NamedTuple):
    lines: list[Line]
    has_small_print: bool = False  # Some of its words are too small to read.


class WordReader:
    def __init__(self) -> None:
        self._readings: dict[tuple[type, str], Reading] = {}
        self._remembering = threading.Lock()

    def read(self, picture: Picture, thumbnail: Image.Image) -> Reading:
        """The picture is decoded at a larger size only if its thumbnail shows text. A repeat is not read again."""
        if isinstance(picture, Thumbnail) and picture.lines is not None:
            return Reading(from_json(picture.lines), bool(picture.is_partly_read))
        key = (type(picture), picture.digest)  # A stored thumbnail has its full picture's digest.
        reading = self._readings.get(key)
        if reading is None:
            side = self._side_to_search(thumbnail)
            reading = self._read(picture.decode(SEARCHED_SIDE), side) if side else Reading([])
            with self._remembering:
                if len(self._readings) >= REMEMBERED_PICTURES:
                    del self._readings[next(iter(self._readings))]
                self._readings[key] = reading
        return reading

    def _side_to_search(self, thumbnail: Image.Image) -> int | None:
        """None for a photo with no text. A page's print may be too small to see at a glance."""
        flat = flat_share(np.asarray(thumbnail.convert("L"))[::3, ::3])
        if flat > SCREENSHOT_FLAT_SHARE:
            return SEARCHED_PAGE_SIDE if flat > PAGE_FLAT_SHARE else SEARCHED_SIDE
        marks = self._search(thumbnail, GLANCED_SIDE) * thumbnail.size
        return SEARCHED_SIDE if _may_be_words(marks) else None

    def _read(self, image: Image.Image, searched_side: int) -> Reading:
        from rapidocr.utils.process_img import get_rotate_crop_image

        image = within(image, READ_SIDE)
        pixels = _as_bgr(image)
        lines = []
        has_small_print = False
        for corners in self._search(image, searched_side):
            strip = get_rotate_crop_image(pixels, (corners * image.size).astype(np.float32))
            read = _engine("read")(strip)
            text, confidence = read.txts[0].strip(), float(read.scores[0])
            is_long = strip.shape[1] > 4 * strip.shape[0]
            has_small_print = has_small_print or (is_long and confidence < LEGIBLE_CONFIDENCE)
            if confidence >= MIN_CONFIDENCE and len(text) >= MIN_CHARACTERS:
                left, top, right, bottom = np.round([*corners.min(0), *corners.max(0)], 3).tolist()
                lines.append(Line(text, round(confidence, 3), (left, top, right, bottom)))
        return Reading(lines, has_small_print)

    def _search(self, image: Image.Image, side: int) -> np.ndarray:
        """(lines, 4, 2): the corners of each line in reading order, as shares of the picture's width and height."""
        small = within(image, side)
        if min(small.size) < MIN_SIDE:
            return np.zeros((0, 4, 2))
        found = _engine("glance" if side == GLANCED_SIDE else "search")(_as_bgr(small))
        return found.boxes / small.size if len(found) else np.zeros((0, 4, 2))


@cache
def _engine(task: str) -> Any:
    """One for each task, since a call's own options would change a shared engine under the other threads."""
    from rapidocr import RapidOCR

    return RapidOCR(params=_SETTINGS | _TASKS[task])


def _may_be_words(marks: np.ndarray) -> bool:
    """One squarish mark is a window, a logo or at most a letter."""
    if len(marks) != 1:
        return len(marks) > 1
    short, long = sorted(np.ptp(marks[0], axis=0))
    return long >= MIN_WORD_ASPECT_RATIO * short


def _as_bgr(image: Image.Image) -> np.ndarray:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])
