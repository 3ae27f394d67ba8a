"""What the memory keeps of a picture. Stored memories depend on all of it: a change needs a new format."""

import io
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from modeling_shared.encoders.processing_post import DECODED_SIDE
from modeling_shared.posts.pictures import DECODING_THREADS, Picture
from modeling_shared.posts.post_error import PostError

from ..store.pictures import StoredPicture, StoredWords
from ..store.vectors import as_bytes
from .comparing import Region
from .lines import all_words, as_json, main_words
from .ocr import Reading, WordReader
from .regions import Box, find_panels, find_regions, middle, within

THUMBNAIL_SIDE = 448  # Of a square with as many pixels.
THUMBNAIL_QUALITY = 85
ENCODED_SIDE = 112
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


@dataclass
class DescribedPicture:
    """
    Args:
        regions: the whole picture, and the photo inside its border or screenshot if there is one.
        panels: of a picture to look up that may be a collage.
        vectors: one for each region. A picture to look up has more: for its last region's middle if it has words,
            and then for each panel.
    """

    thumbnail: Image.Image
    regions: list[Region]
    panels: list[Region]
    reading: Reading
    vectors: Tensor = field(init=False)

    def stored(self, is_from_thumbnail: bool = False) -> StoredPicture:
        file = io.BytesIO()
        self.thumbnail.save(file, "JPEG", quality=THUMBNAIL_QUALITY, comment=b"")
        parts = zip(self.vectors, self.regions, strict=True)
        regions = [(as_bytes(vector), json.dumps(region.box), region.corners.tobytes()) for vector, region in parts]
        return StoredPicture(file.getvalue(), regions, stored_words(self.reading, is_from_thumbnail))


Described = dict[Picture, DescribedPicture | PostError]


def describe_pictures(
    pictures: Iterable[Picture],
    embed: Callable[[Tensor], Tensor],
    reader: WordReader,
    to_look_up: bool,
    thumbnails: Mapping[str, Image.Image],
) -> Described:
    """A picture whose digest is among the `thumbnails` is not decoded again."""
    distinct = list(dict.fromkeys(pictures))
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        given = [thumbnails.get(picture.digest) for picture in distinct]
        described = dict(
            zip(distinct, pool.map(_describe, distinct, given, repeat(reader), repeat(to_look_up)), strict=True)
        )
        readable = [one for one in described.values() if isinstance(one, DescribedPicture)]
        crops = list(pool.map(_crops, readable, repeat(to_look_up)))
    if readable:
        pixels = torch.from_numpy(np.concatenate(crops)).permute(0, 3, 1, 2) / 255
        all_vectors = embed((pixels - IMAGENET_MEAN) / IMAGENET_STD)
        for one, vectors in zip(readable, all_vectors.split(list(map(len, crops))), strict=True):
            one.vectors = vectors
    return described


def stored_words(reading: Reading, is_from_thumbnail: bool) -> StoredWords:
    lines = reading.lines
    return StoredWords(
        as_json(lines), all_words(lines), main_words(lines), is_from_thumbnail and reading.has_small_print
    )


def open_thumbnail(thumbnail: bytes) -> Image.Image:
    return Image.open(io.BytesIO(thumbnail), formats=["JPEG"])


def _describe(
    picture: Picture, thumbnail: Image.Image | None, reader: WordReader, to_look_up: bool
) -> DescribedPicture | PostError:
    try:
        thumbnail = thumbnail or within(picture.decode(at_least=DECODED_SIDE), THUMBNAIL_SIDE)
        reading = reader.read(picture, thumbnail)
    except PostError as error:
        return error
    grey = np.asarray(thumbnail.convert("L"))
    boxes = find_regions(grey)
    panels = dict.fromkeys(panel for box in boxes for panel in find_panels(grey, box)) if to_look_up else {}
    regions = [Region(thumbnail, box) for box in boxes]
    own_panels = [Region(thumbnail, box) for box in _unlike(list(panels), boxes)]
    return DescribedPicture(thumbnail, regions, own_panels, reading)


def _unlike(boxes: list[Box], known: list[Box]) -> list[Box]:
    """Those that are not within a few pixels of a known box, or of an earlier one."""
    kept = list(known)
    for box in boxes:
        if np.abs(np.subtract(kept, box)).max(1).min() > 12:
            kept.append(box)
    return kept[len(known) :]


def _encoded_boxes(picture: DescribedPicture, to_look_up: bool) -> list[Box]:
    boxes = [region.box for region in picture.regions]
    if to_look_up and picture.reading.lines:
        boxes.append(middle(boxes[-1]))
    return boxes + [panel.box for panel in picture.panels]


def _crops(picture: DescribedPicture, to_look_up: bool) -> np.ndarray:
    size = (ENCODED_SIDE, ENCODED_SIDE)
    boxes = _encoded_boxes(picture, to_look_up)
    return np.stack([np.asarray(picture.thumbnail.resize(size, Image.Resampling.BICUBIC, box)) for box in boxes])
