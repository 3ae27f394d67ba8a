"""What the memory keeps of a picture. Stored memories depend on all of it: a change needs a new format."""

import io
import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from modeling_shared.posts.pictures import DECODING_THREADS, Picture
from modeling_shared.posts.post_error import PostError

from ..store.vectors import as_bytes
from ..store.verdict_store import StoredPicture
from .comparing import CORNER, Region
from .regions import Box, find_regions, middle

THUMBNAIL_SIDE = 448  # Of a square with as many pixels.
LONGEST_SIDE = 2048
THUMBNAIL_QUALITY = 85
ENCODED_SIDE = 112
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


@dataclass
class DescribedPicture:
    thumbnail: Image.Image
    boxes: list[Box]
    regions: list[Region]
    mirrored: list[Region]  # Of a picture to look up.
    # One for each region. A picture to look up has one more, for the middle of its last region.
    vectors: Tensor

    def stored(self) -> StoredPicture:
        file = io.BytesIO()
        self.thumbnail.save(file, "JPEG", quality=THUMBNAIL_QUALITY, comment=b"")
        parts = zip(self.vectors, self.boxes, self.regions, strict=True)
        regions = [(as_bytes(vector), json.dumps(box), region.corners.tobytes()) for vector, box, region in parts]
        return StoredPicture(file.getvalue(), regions)


def describe_pictures(
    pictures: Iterable[Picture], embed: Callable[[Tensor], Tensor], to_look_up: bool
) -> dict[Picture, DescribedPicture | PostError]:
    distinct = list(dict.fromkeys(pictures))
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        described = dict(zip(distinct, pool.map(_describe, distinct, repeat(to_look_up)), strict=True))
    readable = [picture for picture in described.values() if isinstance(picture, DescribedPicture)]
    pixels = []
    for picture in readable:
        boxes = [*picture.boxes, middle(picture.boxes[-1])] if to_look_up else picture.boxes
        pixels.append(_pixels(picture.thumbnail, boxes))
    if pixels:
        for picture, vectors in zip(readable, embed(torch.cat(pixels)).split(list(map(len, pixels))), strict=True):
            picture.vectors = vectors
    return described


def open_thumbnail(thumbnail: bytes) -> Image.Image:
    return Image.open(io.BytesIO(thumbnail), formats=["JPEG"])


def stored_region(box: str, corners: bytes, thumbnail: bytes) -> Region:
    image = open_thumbnail(thumbnail)
    image.draft("L", image.size)
    sides = tuple(json.loads(box))
    is_part = sides != (0, 0, *image.size)
    return Region(lambda: np.asarray(image.crop(sides)), np.frombuffer(corners, CORNER), is_part)


def _describe(picture: Picture, to_look_up: bool) -> DescribedPicture | PostError:
    try:
        image = picture.decode(at_least=THUMBNAIL_SIDE)
    except PostError as error:
        return error
    scale = min(1, THUMBNAIL_SIDE / (image.width * image.height) ** 0.5, LONGEST_SIDE / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    thumbnail = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    grey = np.asarray(thumbnail.convert("L"))
    boxes = find_regions(grey)
    regions = []
    for box in boxes:
        left, top, right, bottom = box
        regions.append(Region.of(grey[top:bottom, left:right], is_part=box != boxes[0]))
    mirrored = [Region.of(region.grey[:, ::-1]) for region in regions] if to_look_up else []
    return DescribedPicture(thumbnail, boxes, regions, mirrored, torch.zeros(0))


def _pixels(image: Image.Image, boxes: Sequence[Box]) -> Tensor:
    crops = [np.asarray(image.resize((ENCODED_SIDE, ENCODED_SIDE), Image.Resampling.BICUBIC, box)) for box in boxes]
    return (torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
