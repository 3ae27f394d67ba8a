"""What the memory knows a picture and a text by. Stored vectors depend on all of it: a change needs a new format."""

import io
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.pretrained import DINO, MINILM, reference_to
from modeling_shared.encoders.encoder_sources import EncoderSources
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.pictures import DECODING_THREADS, Picture
from modeling_shared.posts.post_error import PostError

from .claims.comparing import plain
from .pictures.comparing import CORNER, Region
from .pictures.regions import Box, find_regions, middle
from .store.database import StoredPicture

ENCODERS = {"text": reference_to(MINILM, "bert"), "image": reference_to(DINO, "dinov2")}
TEXT_TOKENS = 128
THUMBNAIL_SIDE, LONGEST_SIDE, THUMBNAIL_QUALITY = 448, 2048, 85
ENCODED_SIDE = 112
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


@dataclass
class DescribedPicture:
    thumbnail: Image.Image
    boxes: list[Box]
    regions: list[Region]
    mirrored: list[Region]  # Of a picture to look up.
    # One for each region. A picture to look up has one more, for the middle of its last region.
    vectors: Tensor

    def stored(self) -> StoredPicture:
        self.thumbnail.save(file := io.BytesIO(), "JPEG", quality=THUMBNAIL_QUALITY, comment=b"")
        parts = zip(self.vectors, self.boxes, self.regions, strict=True)
        regions = [(as_bytes(vector), json.dumps(box), region.corners.tobytes()) for vector, box, region in parts]
        return StoredPicture(file.getvalue(), regions)


class Descriptors:
    def __init__(self) -> None:
        self.encoders = FrozenEncoders(EncoderSources(ENCODERS))
        self.processor = PostProcessor(ENCODERS, TEXT_TOKENS)

    def download(self) -> None:
        for name in ENCODERS:
            self.encoders.load(name)
        self.processor.part("text")

    def borrow(self, encoders: FrozenEncoders, processor: PostProcessor) -> None:
        """Use a model's text encoder and tokenizer where they are ours, as compact's are, and not a second copy."""
        theirs, placement = encoders.sources.references.get("text", {}), encoders.placement
        is_ours = theirs.get("revision") == ENCODERS["text"]["revision"] and "adapter" not in theirs
        if is_ours and placement.type() == "torch.FloatTensor":
            self.encoders["text"] = encoders.load("text")
            self.processor.parts["text"] = processor.part("text")

    def texts(self, texts: Iterable[str]) -> dict[str, Tensor]:
        if not (texts := list(dict.fromkeys(texts))):
            return {}
        inputs = self.processor.tokenize("text", [plain(text) for text in texts])
        tokens = self.encoders.encode("text", inputs["input_ids"], inputs["attention_mask"])["text"]
        return {text: normalize(one.mean(0), dim=0) for text, one in zip(texts, tokens, strict=True)}

    def pictures(self, pictures: Iterable[Picture], to_look_up: bool) -> dict[Picture, DescribedPicture | PostError]:
        pictures = list(dict.fromkeys(pictures))
        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            described = dict(zip(pictures, pool.map(_describe, pictures, repeat(to_look_up)), strict=True))
        readable = [one for one in described.values() if isinstance(one, DescribedPicture)]
        pixels = [_pixels(one.thumbnail, one.boxes + [middle(one.boxes[-1])] * to_look_up) for one in readable]
        if pixels:
            vectors = normalize(
                torch.stack([tokens[0] for tokens in self.encoders.encode("image", torch.cat(pixels))["image"]])
            )
            for one, own in zip(readable, vectors.split(list(map(len, pixels))), strict=True):
                one.vectors = own
        return described


def as_bytes(vector: Tensor) -> bytes:
    return vector.half().numpy().tobytes()


def stored_region(box: str, corners: bytes, thumbnail: bytes) -> Region:
    image = Image.open(io.BytesIO(thumbnail), formats=["JPEG"])
    image.draft("L", image.size)
    sides = tuple(json.loads(box))
    return Region(lambda: np.asarray(image.crop(sides)), np.frombuffer(corners, CORNER), sides != (0, 0, *image.size))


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
    regions = [Region.of(np.asarray(grey[box[1] : box[3], box[0] : box[2]]), box != boxes[0]) for box in boxes]
    mirrored = [Region.of(region.grey[:, ::-1]) for region in regions if to_look_up]
    return DescribedPicture(thumbnail, boxes, regions, mirrored, torch.zeros(0))


def _pixels(image: Image.Image, boxes: Sequence[Box]) -> Tensor:
    crops = [np.asarray(image.resize((ENCODED_SIDE, ENCODED_SIDE), Image.Resampling.BICUBIC, box)) for box in boxes]
    return (torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) / 255 - MEAN) / STD
