"""The processor: raw texts and pictures to the encoders' inputs."""

import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoImageProcessor,
    AutoTokenizer,
    BatchFeature,
    PreTrainedConfig,
    PreTrainedTokenizerBase,
    ProcessorMixin,
    SequenceFeatureExtractor,
)

from ..posts.grams import count_grams
from ..posts.pictures import DECODING_THREADS, Picture
from ..posts.post import LABELS, Post, images_of
from ..posts.post_error import PostError
from ..saving.atomic_files import staging_folder
from ..saving.checkpoint_files import PROCESSOR_FILE, add_files, embedded_folder, files_in
from ..saving.remote_code import write_code
from ..saving.uploading import upload
from .encoder_sources import EncoderSources, References
from .features import FEATURES

# Raise this when a post would reach the encoders differently: cached features are keyed by it.
PREPROCESSING_VERSION = 1
CLIP_TEXT_TOKENS = {"siglip": 64, "clip": 77, "chinese_clip": 52}
MAX_ASPECT_RATIO = 50
# A large JPEG is decoded at a half, a quarter or an eighth of its size, down to three times what an encoder sees.
DECODED_SIDE = 672
# The fields of a model's config that its processor has too.
SETTINGS = ("max_text_tokens", "use_wording", "longest_gram")
# What the processor's output calls each encoder's inputs.
INPUT_NAMES = {
    "text": ("input_ids", "attention_mask"),
    "clip_text": ("clip_input_ids", "clip_attention_mask"),
    "image": ("pixel_values",),
    "clip_image": ("clip_pixel_values",),
}


class PostProcessor(ProcessorMixin, SequenceFeatureExtractor):
    """Cleans, tokenizes and resizes posts. Each tokenizer and image processor is read from where its encoder is.

    It is a feature extractor too, since Trainer then collates with its `pad`.
    """

    model_input_names = ("text_index", "image_index", "grams", *chain.from_iterable(INPUT_NAMES.values()))
    on_decoded: Callable[[Picture, Image.Image], None] | None = None

    def __init__(
        self, encoders: References, max_text_tokens: int = 197, use_wording: bool = False, longest_gram: int = 3
    ) -> None:
        super().__init__()
        self.encoders = encoders
        self.max_text_tokens = max_text_tokens
        self.use_wording = use_wording
        self.longest_gram = longest_gram
        self.sources = EncoderSources(encoders)
        self.parts: dict[str, Any] = {}

    def __call__(
        self,
        text: Any = None,
        images: Any = None,
        return_tensors: str | None = "pt",
        padding: bool | str = True,
        truncation: bool | str | None = True,
        max_length: int | None = None,
    ) -> BatchFeature:
        """One post, or lists in which a text or an image may be None. Repeats are processed once, and indexed.

        `padding`, `truncation` and `max_length` are the text encoder's. A tensor is always padded to its longest text.
        """
        posts = _read_posts(text, images)
        texts = list(dict.fromkeys(post.text for post in posts if post.text))
        pictures = list(dict.fromkeys(post.picture for post in posts if post.picture))
        data = {
            "text_index": _index([post.text for post in posts], texts),
            "image_index": _index([post.picture for post in posts], pictures),
        }
        for feature in self.features("text") if texts else ():
            options: dict[str, Any] = {"padding": padding or True, "truncation": truncation is None or truncation}
            options |= {"max_length": max_length or self.max_text_tokens}
            tokens = self.tokenize(feature, texts, **options if feature == "text" else {})
            data.update(zip(INPUT_NAMES[feature], tokens.values(), strict=False))
        if texts and self.use_wording:
            data["grams"] = pad_sequence([count_grams(text, self.longest_gram) for text in texts], batch_first=True)
        if pictures and (features := self.features("image")):
            resized = []
            for picture, pixels in zip(pictures, self.pixels(features, pictures), strict=True):
                if isinstance(pixels, PostError):
                    raise PostError(f"post {[post.picture for post in posts].index(picture)}: {pixels}")
                resized.append(pixels)
            for feature in features:
                data[INPUT_NAMES[feature][0]] = torch.stack([one[feature] for one in resized])
        return BatchFeature(data, tensor_type=return_tensors)

    def pad(self, rows: Sequence[Mapping[str, Any]], return_tensors: str | None = "pt", **_: Any) -> BatchFeature:
        """A batch from a dataset's rows, each with "text", "image" or both, and in training a "label"."""
        pictures = [images_of(row) for row in rows]
        if any(len(own) > 1 for own in pictures):
            raise PostError("a model learns from one picture to a post; give each picture a row of its own")
        batch = self([row.get("text") for row in rows], [own[0] if own else None for own in pictures], return_tensors)
        for name in rows[0].keys() & {"label", "labels"}:
            batch["labels"] = torch.tensor([_label_number(row[name]) for row in rows])
        return batch

    @property
    def tokenizer(self) -> Any:
        """The first text encoder's. Trainer asks for its special tokens, even of a model that reads no text."""
        features = self.features("text")
        return self.part(features[0]) if features else PreTrainedTokenizerBase()

    def features(self, modality: str) -> list[str]:
        return [name for name, kind in FEATURES.items() if kind.modality == modality and kind.encoder in self.encoders]

    def part(self, feature: str) -> Any:
        """The feature's tokenizer or image processor."""
        if feature not in self.parts:
            encoder, modality = FEATURES[feature]
            if modality == "text":
                self.parts[feature] = self.sources.load(encoder, AutoTokenizer, "tokenizer.json", padding_side="right")
            else:  # Pillow even where torchvision is installed: the two resize differently.
                self.parts[feature] = self.sources.load(
                    encoder, AutoImageProcessor, "preprocessor_config.json", backend="pil"
                )
        return self.parts[feature]

    def token_limit(self, feature: str) -> int:
        return self.max_text_tokens if feature == "text" else CLIP_TEXT_TOKENS[self.encoders["clip"]["model_type"]]

    def tokenize(self, feature: str, texts: Sequence[str], **options: Any) -> dict[str, Tensor]:
        """`input_ids` for cleaned texts, with an `attention_mask` where the encoder takes one."""
        # SigLIP was trained on text padded to its full length, unmasked, and reads the last position.
        fixed = self._is_siglip(feature)
        options = {"max_length": self.token_limit(feature), "padding": "max_length" if fixed else True} | options
        return dict(self._token_ids(feature, texts, return_attention_mask=not fixed, return_tensors="pt", **options))

    def too_long(self, feature: str, texts: Sequence[str]) -> list[bool]:
        limit = self.token_limit(feature)
        token_ids = self._token_ids(feature, texts, max_length=limit + 1)["input_ids"] if texts else []
        return [len(ids) > limit for ids in token_ids]

    def pixels(self, features: Sequence[str], pictures: Sequence[Any]) -> list[dict[str, Tensor] | PostError]:
        """Each picture decoded once, in parallel, and resized for every feature; or why it could not be."""
        for feature in features:
            self.part(feature)  # Loaded once, not by each thread.

        def resize(picture: Picture) -> dict[str, Tensor] | PostError:
            try:
                image = picture.decode(at_least=DECODED_SIDE)
            except PostError as error:
                return error
            if self.on_decoded:
                self.on_decoded(picture, image)
            image = _within_aspect_ratio(image)
            return {name: self.pixel_values(name, image) for name in features}

        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            return list(pool.map(resize, pictures))

    @classmethod
    def for_model(cls, config: PreTrainedConfig, sources: EncoderSources) -> "PostProcessor":
        processor = cls(config.encoders, **{name: getattr(config, name) for name in SETTINGS})
        processor.sources = sources
        return processor

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | PathLike, **kwargs: Any) -> "PostProcessor":
        processor = super().from_pretrained(pretrained_model_name_or_path, **kwargs)
        processor.sources = EncoderSources(processor.encoders, pretrained_model_name_or_path, kwargs)
        return processor

    def to_dict(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in SETTINGS}
        return {"processor_class": type(self).__name__, "encoders": self.encoders, **settings}

    def save_pretrained(self, save_directory: str | PathLike, embed_encoders: bool = False) -> None:
        """Write the processor on its own, with its code. A model saves it too."""
        with staging_folder(Path(save_directory)) as staged:
            self.save_settings(staged, embed_encoders, "processing_post")
            write_code([__name__], staged / "processing_post.py")
            add_files(staged, Path(save_directory))

    def save_settings(self, folder: Path, embed_encoders: bool, code_file: str) -> None:
        """Write its config, and the tokenizers and image processors of embedded encoders."""
        encoders = self.sources.as_saved(embed_encoders)
        settings = self.to_dict() | {"encoders": encoders, "auto_map": {"AutoProcessor": f"{code_file}.PostProcessor"}}
        (folder / PROCESSOR_FILE).write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        for feature, (encoder, _) in FEATURES.items():
            if "location" in encoders.get(encoder, {}):
                self.part(feature).save_pretrained(folder / embedded_folder(encoder))

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """As the model's: to a private repo unless `private=False`."""
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return upload(files_in(Path(folder)), repo_id, "", **options)

    def pixel_values(self, feature: str, image: Image.Image) -> Tensor:
        options = {}
        if side := self.encoders[FEATURES[feature].encoder].get("image_size"):  # The whole picture, with no crop.
            image = image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)
            options = {"do_resize": False, "do_center_crop": False}
        return self.part(feature)(images=[image], return_tensors="pt", **options)["pixel_values"][0]

    def _is_siglip(self, feature: str) -> bool:
        return self.encoders[FEATURES[feature].encoder]["model_type"] == "siglip"

    def _token_ids(self, feature: str, texts: Sequence[str], truncation: bool | str = True, **options: Any) -> Any:
        # SigLIP 2 was trained on lower case, but its tokenizer keeps capitals.
        texts = [text.lower() for text in texts] if self._is_siglip(feature) else list(texts)
        # Split special tokens, so that "[SEP]" in a post is text like any other.
        options.update(truncation=truncation, split_special_tokens=True, return_token_type_ids=False)
        return self.part(feature)(texts, **options)


def _read_posts(text: Any, images: Any) -> list[Post]:
    texts, pictures = _as_list(text), _as_list(images)
    if not texts and not pictures:
        raise PostError("pass text=, images= or both")
    if texts and pictures and len(texts) != len(pictures):
        raise ValueError(f"got {len(texts)} texts and {len(pictures)} images; put None where a post lacks one")
    posts = []
    for number, (one_text, image) in enumerate(zip_longest(texts, pictures)):
        try:
            posts.append(Post.of(one_text, image))
        except PostError as error:
            raise PostError(f"post {number}: {error}") from None
    return posts


def _label_number(label: Any) -> int:
    return LABELS.index(label.lower()) if isinstance(label, str) and label.lower() in LABELS else int(label)


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | Mapping)
    return list(value) if is_many else [value]


def _index(items: Sequence[Any], distinct: Sequence[Any]) -> Tensor:
    rows = {item: row for row, item in enumerate(distinct)}
    return torch.tensor([rows.get(item, -1) for item in items])


def _within_aspect_ratio(image: Image.Image) -> Image.Image:
    """CLIP scales the short side to 224 before it crops, which would blow a thin strip up to gigabytes."""
    longest = min(image.size) * MAX_ASPECT_RATIO
    return image.resize((min(image.width, longest), min(image.height, longest))) if max(image.size) > longest else image
