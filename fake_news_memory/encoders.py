"""The pretrained models by which the memory knows a text and a picture. Stored vectors depend on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.pretrained import DINO, MINILM, reference_to
from modeling_shared.encoders.encoder_sources import EncoderSources
from modeling_shared.encoders.feature_store import TEXTS_PER_STEP, in_steps
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.pictures import Picture

from .pictures.describing import THUMBNAIL_SIDE, Described, describe_pictures
from .pictures.ocr import WordReader
from .pictures.regions import within

ENCODERS = {"text": reference_to(MINILM, "bert"), "image": reference_to(DINO, "dinov2")}
TEXT_TOKENS = 128
MOST_THUMBNAILS = 128  # 0.6 MB each.


@dataclass
class Seen:
    """What a model has already made of a batch: its texts' vectors, and by digest its pictures' thumbnails."""

    vectors: dict[str, Tensor] = field(default_factory=dict)
    thumbnails: dict[str, Image.Image] = field(default_factory=dict)

    def clear(self) -> None:
        self.vectors.clear()
        self.thumbnails.clear()

    def keep_picture(self, picture: Picture, image: Image.Image) -> None:
        if len(self.thumbnails) < MOST_THUMBNAILS:
            self.thumbnails[picture.digest] = within(image, THUMBNAIL_SIDE)

    def keep_texts(self, features: Mapping[str, Mapping[str, Tensor]], encoders: FrozenEncoders) -> None:
        """From a model's features by text, take those that the memory's own encoder would give."""
        references = encoders.sources.references
        if not _has_our_text_encoder(encoders) or "layer_groups" in references["text"]:
            return
        for text, own in features.items():
            # With no CLIP, a graph's "clip_text" is the mean of the same tokens.
            tokens = own.get("text", None if "clip" in references else own.get("clip_text"))
            if tokens is not None and len(tokens) <= TEXT_TOKENS and _without_shouting(text) == text:
                self.vectors[text] = _vector_of(tokens)


class MemoryEncoders:
    """Each is loaded when it is first needed."""

    def __init__(self) -> None:
        self.encoders = FrozenEncoders(EncoderSources(ENCODERS))
        self.processor = PostProcessor(ENCODERS, TEXT_TOKENS)
        self.reader = WordReader()

    def download(self) -> None:
        for name in ENCODERS:
            self.encoders.load(name)
        self.processor.part("text")

    def borrow(self, encoders: FrozenEncoders, processor: PostProcessor) -> None:
        """Use a model's text encoder and tokenizer where they are ours, as compact's are, and not a second copy."""
        if _has_our_text_encoder(encoders):
            self.encoders["text"] = encoders.load("text")
            self.processor.parts["text"] = processor.part("text")

    def embed_texts(self, texts: Iterable[str], known: Mapping[str, Tensor] | None = None) -> dict[str, Tensor]:
        """A unit vector for each distinct text: the mean of its tokens. Those that are `known` are not encoded."""
        wanted = set(texts)
        vectors = {text: known[text] for text in wanted & known.keys()} if known else {}
        for step in in_steps(sorted(wanted - vectors.keys(), key=lambda text: (len(text), text)), TEXTS_PER_STEP):
            inputs = self.processor.tokenize("text", [_without_shouting(text) for text in step])
            states = self.encoders.encode("text", inputs["input_ids"], inputs["attention_mask"])["text"]
            vectors |= {text: _vector_of(tokens) for text, tokens in zip(step, states, strict=True)}
        return vectors

    def describe(
        self, pictures: Iterable[Picture], to_look_up: bool, thumbnails: Mapping[str, Image.Image] | None = None
    ) -> Described:
        return describe_pictures(pictures, self.embed_pixels, self.reader, to_look_up, thumbnails or {})

    def embed_pixels(self, pixels: Tensor) -> Tensor:
        """A unit vector for each picture: its class token."""
        return normalize(torch.stack([tokens[0] for tokens in self.encoders.encode("image", pixels)["image"]]))


def _has_our_text_encoder(encoders: FrozenEncoders) -> bool:
    reference = encoders.sources.references.get("text", {})
    if reference.get("revision") != ENCODERS["text"]["revision"] or reference.keys() & {"adapter", "tuned"}:
        return False
    is_trained = any(
        weight.requires_grad or "lora" in name for name, weight in encoders.load("text").named_parameters()
    )
    return not is_trained and encoders.placement.type() == "torch.FloatTensor"


def _vector_of(tokens: Tensor) -> Tensor:
    return normalize(tokens.mean(0), dim=0)


def _without_shouting(text: str) -> str:
    """The encoder knows few words in capitals. A Chinese post with an acronym is not shouting."""
    return text.lower() if 2 * sum(map(str.isupper, text)) > sum(map(str.isalpha, text)) else text
