"""Run the encoders once per distinct text and picture, for scoring and for training alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..posts.grams import count_grams
from ..posts.pictures import CORES
from ..posts.post import Post
from ..posts.post_error import PostError
from .features import FEATURES, source_of
from .frozen_encoders import release_freed_memory
from .processing_post import PostProcessor

TEXTS_PER_STEP = 256
PICTURES_PER_STEP = {"cpu": 32, "accelerator": 128}  # A GPU waits for Python, whose cost is by the step.
# Pictures come back more often than texts do, and cost more to encode.
REMEMBERED_BYTES = {"image": 64 * 2**20, "text": 16 * 2**20, "clip_image": 4 * 2**20, "clip_text": 4 * 2**20}

Missing = dict[str, dict[str, Post]]  # For each encoder's own feature, the posts that it has still to read, by key.
T = TypeVar("T")


class FeatureStore:
    """A model's features by content, in memory. Training keeps them on disk instead, by overriding `keep`."""

    def __init__(self, model: PreTrainedModel, processor: PostProcessor | None = None) -> None:
        self.model = model
        self.processor = processor or model.processor
        self.tensors: dict[str, dict[str, Tensor]] = {name: {} for name in FEATURES}
        self.unreadable: dict[str, PostError] = {}

    def keys(self, post: Post) -> dict[str, str]:
        """The key of each feature that the model reads from this post."""
        names = self.model.config.features_for(bool(post.text), post.picture is not None)
        return {name: post.key(FEATURES[name].modality) for name in names}

    def features(self, post: Post) -> dict[str, Tensor]:
        """The features of a post that has been through `fill`."""
        self.model.config.require_features(bool(post.text), post.picture is not None)
        keys = self.keys(post)
        for key in keys.values():
            if key in self.unreadable:
                raise self.unreadable[key]
        return {name: self.tensors[name][key] for name, key in keys.items()}

    def wording(self, post: Post) -> dict[str, Tensor]:
        """The feature that a wording model reads. It is not stored, since it is quick to make."""
        config = self.model.config
        return {"wording": count_grams(post.text, config.longest_gram)} if post.text and config.use_wording else {}

    def fill(self, posts: Iterable[Post]) -> None:
        """Encode what these posts need and the store lacks."""
        for _ in self.fill_in_steps(self.missing(posts)):
            pass

    def missing(self, posts: Iterable[Post]) -> Missing:
        missing: Missing = {name: {} for name in FEATURES}
        for post in posts:
            for name, key in self.keys(post).items():
                if key not in self.tensors[name]:
                    missing[source_of(name, self.model.config.encoders)][key] = post
        return missing

    def fill_in_steps(self, missing: Missing) -> Iterator[int]:
        """Yields how many pictures or texts each step encoded."""
        sources = [source for source in ("image", "clip_image") if missing[source]]
        for pixels in self._decoded_steps(missing["image"] | missing["clip_image"], sources):
            self.unreadable |= {key: error for key, error in pixels.items() if isinstance(error, PostError)}
            readable = {key: values for key, values in pixels.items() if not isinstance(values, PostError)}
            for source in sources:
                if keys := [key for key in readable if key in missing[source]]:
                    self._encode(source, keys, torch.stack([readable[key][source] for key in keys]))
            yield len(pixels)
        for source in ("text", "clip_text"):
            texts = {key: post.text for key, post in missing[source].items()}
            for step in in_steps(sorted(texts, key=lambda key: len(texts[key])), TEXTS_PER_STEP):
                inputs = self.processor.tokenize(source, [texts[key] for key in step])
                self._encode(source, step, inputs["input_ids"], inputs.get("attention_mask"))
                yield len(step)

    def keep(self, name: str, tensors: dict[str, Tensor]) -> None:
        self.tensors[name].update(tensors)

    def forget_oldest(self) -> None:
        """So that memory stays flat over a stream."""
        self.unreadable.clear()
        for name, tensors in self.tensors.items():
            excess = sum(tensor.nbytes for tensor in tensors.values()) - REMEMBERED_BYTES[name]
            while excess > 0:
                excess -= tensors.pop(next(iter(tensors))).nbytes
        release_freed_memory()

    def _decoded_steps(self, posts: dict[str, Post], sources: list[str]) -> Iterator[dict[str, dict | PostError]]:
        def decode(keys: list[str]) -> dict[str, dict | PostError]:
            return dict(zip(keys, self.processor.pixels(sources, [posts[key].picture for key in keys]), strict=True))

        on_cpu = self.model.device.type == "cpu"
        steps = in_steps(list(posts), PICTURES_PER_STEP["cpu" if on_cpu else "accelerator"])
        # With no core to spare, decoding ahead would stall one of the encoder's threads, and the rest wait for it.
        return map(decode, steps) if on_cpu and torch.get_num_threads() >= CORES else _one_ahead(decode, steps)

    def _encode(self, source: str, keys: list[str], inputs: Tensor, mask: Tensor | None = None) -> None:
        for name, tensors in self.model.encoders.encode(source, inputs, mask).items():
            # A pooled embedding is always kept: it is small, and the other model may want it.
            if name != source or name in self.model.config.features_for(True, True):
                self.keep(name, dict(zip(keys, tensors, strict=True)))


def _one_ahead(prepare: Callable[[list[str]], T], steps: Iterable[list[str]]) -> Iterator[T]:
    """Prepare each step while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for step in steps:
            pending.append(pool.submit(prepare, step))
            if len(pending) == 2:
                yield pending.pop(0).result()
        if pending:
            yield pending.pop().result()


def in_steps(items: Sequence[T], size: int) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))
