"""Run the encoders once per distinct text and picture, for scoring and for training alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import Any

from torch import Tensor, get_num_threads, stack

from .features import FEATURES, derive, source_of
from .heap import release_freed_memory
from .pictures import CORES
from .post_error import PostError
from .posts import Post

TEXTS_PER_STEP = 256
# A GPU waits for Python, whose cost is by the step.
PICTURES_PER_STEP = {"cpu": 32, "accelerator": 128}
# Pictures come back more often than texts do, and cost more to encode.
REMEMBERED_BYTES = {"image": 64 * 2**20, "text": 16 * 2**20, "clip_image": 4 * 2**20, "clip_text": 4 * 2**20}

Missing = dict[str, dict[str, Post]]


class FeatureStore:
    """A model's features by content, in memory. Training keeps them on disk instead, by overriding `keep`."""

    def __init__(self, model: Any, processor: Any = None) -> None:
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
        keys = self.keys(post)
        if not keys:
            self.model.config.require_features(bool(post.text), post.picture is not None)
        for key in keys.values():
            if key in self.unreadable:
                raise self.unreadable[key]
        return {name: self.tensors[name][key] for name, key in keys.items()}

    def fill(self, posts: Iterable[Post]) -> None:
        """Encode what these posts need and the store lacks."""
        self.encode(self.missing(posts), lambda done, total: None)

    def missing(self, posts: Iterable[Post]) -> Missing:
        """For each encoder's feature, the posts that it has still to read, by key."""
        missing: Missing = {name: {} for name in FEATURES}
        for post in posts:
            for name, key in self.keys(post).items():
                if key not in self.tensors[name]:
                    missing[self._source_of(name)][key] = post
        return missing

    def encode(self, missing: Missing, advance: Callable[[int, int], object]) -> None:
        """`advance` is told of each step's size and of the total."""
        pictures = {key: post.picture for key, post in (missing["image"] | missing["clip_image"]).items()}
        total = len(pictures) + len(missing["text"]) + len(missing["clip_text"])
        names = [name for name in ("image", "clip_image") if missing[name]]

        def decode(keys: Sequence[str]) -> dict[str, Any]:
            return dict(zip(keys, self.processor.pixels(names, [pictures[key] for key in keys]), strict=True))

        on_cpu = self.model.device.type == "cpu"
        steps = in_steps(list(pictures), PICTURES_PER_STEP["cpu" if on_cpu else "accelerator"])
        # With no core to spare, decoding ahead would stall one of the encoder's threads, and the rest wait for it.
        is_busy = on_cpu and get_num_threads() >= CORES
        for pixels in map(decode, steps) if is_busy else _one_ahead(decode, steps):
            self.unreadable |= {key: PostError(one) for key, one in pixels.items() if isinstance(one, Exception)}
            for name in names:
                if keys := [key for key in pixels if key in missing[name] and key not in self.unreadable]:
                    self._encode(name, keys, stack([pixels[key][name] for key in keys]))
            advance(len(pixels), total)
        for name in ("text", "clip_text"):
            texts = {key: post.text for key, post in missing[name].items()}
            for step in in_steps(sorted(texts, key=lambda key: len(texts[key])), TEXTS_PER_STEP):
                inputs = self.processor.tokenize(name, [texts[key] for key in step])
                self._encode(name, step, inputs["input_ids"], inputs.get("attention_mask"))
                advance(len(step), total)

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

    def _encode(self, source: str, keys: Sequence[str], inputs: Tensor, mask: Tensor | None = None) -> None:
        encoded = dict(zip(keys, self.model.encoders.encode(source, inputs, mask), strict=True))
        for name in FEATURES:
            # A pooled embedding is always kept: it is small, and the other model may want it.
            is_wanted = name != source or name in self.model.config.features_for(True, True)
            if self._source_of(name) == source and is_wanted:
                self.keep(name, {key: derive(name, source, tokens) for key, tokens in encoded.items()})

    def _source_of(self, name: str) -> str:
        return source_of(name, self.model.config.encoders)


def _one_ahead(prepare: Callable[[Any], Any], steps: Iterable[Any]) -> Iterator[Any]:
    """Prepare each step while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        futures = chain((pool.submit(prepare, step) for step in steps), [None])
        yield from (future.result() for future, _ in pairwise(futures) if future)


def in_steps(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
