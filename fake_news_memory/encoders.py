"""The pretrained models by which the memory knows a text and a picture. Stored vectors depend on them."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.pretrained import DINO, MINILM, reference_to
from modeling_shared.encoders.encoder_sources import EncoderSources
from modeling_shared.encoders.feature_store import TEXTS_PER_STEP, in_steps
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.pictures import Picture

from .pictures.describing import Described, describe_pictures
from .pictures.ocr import WordReader

ENCODERS = {"text": reference_to(MINILM, "bert"), "image": reference_to(DINO, "dinov2")}
TEXT_TOKENS = 128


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
        reference = encoders.sources.references.get("text", {})
        is_ours = reference.get("revision") == ENCODERS["text"]["revision"] and not reference.keys() & {
            "adapter",
            "tuned",
        }
        if is_ours and encoders.placement.type() == "torch.FloatTensor":
            self.encoders["text"] = encoders.load("text")
            self.processor.parts["text"] = processor.part("text")

    def embed_texts(self, texts: Iterable[str]) -> dict[str, Tensor]:
        """A unit vector for each distinct text: the mean of its tokens."""
        vectors: dict[str, Tensor] = {}
        for step in in_steps(sorted(set(texts), key=lambda text: (len(text), text)), TEXTS_PER_STEP):
            inputs = self.processor.tokenize("text", [_without_shouting(text) for text in step])
            states = self.encoders.encode("text", inputs["input_ids"], inputs["attention_mask"])["text"]
            vectors |= {text: normalize(tokens.mean(0), dim=0) for text, tokens in zip(step, states, strict=True)}
        return vectors

    def describe(self, pictures: Iterable[Picture], to_look_up: bool) -> Described:
        return describe_pictures(pictures, self.embed_pixels, self.reader, to_look_up)

    def embed_pixels(self, pixels: Tensor) -> Tensor:
        """A unit vector for each picture: its class token."""
        return normalize(torch.stack([tokens[0] for tokens in self.encoders.encode("image", pixels)["image"]]))


def _without_shouting(text: str) -> str:
    """The encoder knows few words in capitals."""
    return text.lower() if sum(map(str.isupper, text)) > sum(map(str.islower, text)) else text
