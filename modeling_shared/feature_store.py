"""Run the encoders once per distinct text and picture, for scoring and for training alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor, stack

from .features import FEATURES
from .post_error import PostError
from .posts import Post

TEXTS_PER_STEP = 256
PICTURES_PER_STEP = 32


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

    def fill(self, posts: Iterable[Post], advance: Callable[[int, int], object] = lambda done, total: None) -> None:
        """Encode what these posts need and the store lacks. `advance` is told of each step's size and of the total."""
        missing: dict[str, dict[str, Post]] = {name: {} for name in FEATURES}
        for post in posts:
            for name, key in self.keys(post).items():
                if key not in self.tensors[name]:
                    missing[name][key] = post
        pictures = missing["image"] | missing["clip_image"]
        total = len(pictures) + len(missing["text"]) + len(missing["clip_text"])
        for keys in in_steps(list(pictures), PICTURES_PER_STEP):
            self._encode_pictures({key: pictures[key].picture for key in keys}, missing)
            advance(len(keys), total)
        for name in ("text", "clip_text"):
            texts = {key: post.text for key, post in missing[name].items()}
            for keys in in_steps(sorted(texts, key=lambda key: len(texts[key])), TEXTS_PER_STEP):
                inputs = self.processor.tokenize(name, [texts[key] for key in keys])
                self._encode(name, keys, inputs["input_ids"], inputs.get("attention_mask"))
                advance(len(keys), total)

    def keep(self, name: str, tensors: dict[str, Tensor]) -> None:
        self.tensors[name].update(tensors)

    def forget_oldest(self, max_bytes: int) -> None:
        """Leave at most `max_bytes` of each feature, so that memory stays flat over a stream."""
        self.unreadable.clear()
        for tensors in self.tensors.values():
            excess = sum(tensor.nbytes for tensor in tensors.values()) - max_bytes
            while excess > 0:
                excess -= tensors.pop(next(iter(tensors))).nbytes

    def _encode_pictures(self, pictures: dict[str, Any], missing: dict[str, dict[str, Post]]) -> None:
        names = [name for name in ("image", "clip_image") if missing[name]]
        pixels = dict(zip(pictures, self.processor.pixels(names, list(pictures.values())), strict=True))
        self.unreadable.update({key: PostError(one) for key, one in pixels.items() if isinstance(one, Exception)})
        for name in names:
            if keys := [key for key in pixels if key in missing[name] and key not in self.unreadable]:
                self._encode(name, keys, stack([pixels[key][name] for key in keys]))

    def _encode(self, name: str, keys: Sequence[str], inputs: Tensor, mask: Tensor | None = None) -> None:
        self.keep(name, dict(zip(keys, self.model.encoders.encode(name, inputs, mask), strict=True)))


def in_steps(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
