"""The encoders' outputs on disk: fp16, memory-mapped, keyed by content, encoder revision and preprocessing."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm.auto import tqdm

from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.encoders.features import FEATURES, source_of
from modeling_shared.encoders.processing_post import DECODED_SIDE, PREPROCESSING_VERSION
from modeling_shared.posts.post import Post
from modeling_shared.saving.atomic_files import atomic_file

DEFAULT_MAX_GB = 20.0


class FeatureCache:
    """A folder of shards, each written once and whole, so several jobs can share it without locks."""

    def __init__(self, folder: str | Path | None = None, max_gb: float = DEFAULT_MAX_GB) -> None:
        self.folder = Path(folder or os.environ.get("FAKE_NEWS_CACHE") or Path(HF_HOME, "fake-news-features"))
        self.max_bytes = max_gb * 1e9

    def read(self, subfolder: str, keys: set[str]) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for shard in sorted((self.folder / subfolder).glob("*.features")):
            try:
                found.update(_read_shard(shard, keys))
            except FileNotFoundError:  # Another job has just trimmed it.
                continue
            except SafetensorError:  # Damaged; its features are encoded again.
                shard.unlink(missing_ok=True)
        return found

    def write(self, subfolder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Store the tensors, and return them as they will be read."""
        halves = {key: tensor.half().cpu() for key, tensor in tensors.items()}
        if not all(tensor.isfinite().all() for tensor in halves.values()):
            raise ValueError("an encoder gave values that do not fit in fp16")
        shard = self.folder / subfolder / f"{uuid.uuid4().hex}.features"
        with atomic_file(shard) as staged:
            save_file(halves, staged)
        return _read_shard(shard, set(tensors))

    def size(self) -> int:
        return sum(size for _, size, _ in self._shards())

    def trim(self, max_bytes: float | None = None) -> None:
        """Delete the least recently used shards until the rest fit. A job that has mapped one can still read it."""
        if max_bytes is None:
            max_bytes = self.max_bytes
        shards = self._shards()
        excess = sum(size for _, size, _ in shards) - max_bytes
        for _, size, shard in sorted(shards):
            if excess <= 0:
                break
            with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that is mapped.
                shard.unlink()
            excess -= size

    def _shards(self) -> list[tuple[float, int, Path]]:
        """Each shard's time of last use, size and path."""
        shards = []
        for shard in self.folder.glob("*/*.features"):
            with suppress(FileNotFoundError):
                status = shard.stat()
                shards.append((status.st_mtime, status.st_size, shard))
        return shards


class CachedFeatureStore(FeatureStore):
    """A feature store that reads from a `FeatureCache`, and writes to it whatever it has to encode."""

    def __init__(self, model: DetectorModel, cache: FeatureCache) -> None:
        super().__init__(model)
        self.cache = cache

    def load(self, posts: Sequence[Post], rank: int = 0, processes: int = 1) -> None:
        """Map the posts' features from the cache, and encode those that it lacks: this process's share of them."""
        wanted: dict[str, set[str]] = {}
        for post in posts:
            for name, key in self.keys(post).items():
                wanted.setdefault(name, set()).add(key)
        for name, keys in wanted.items():
            unloaded = keys - self.tensors[name].keys()
            self.tensors[name].update(self.cache.read(self._subfolder(name), unloaded))
        # Shared out by key, since another process may already have added to the cache.
        missing = {}
        for name, posts_by_key in self.missing(posts).items():
            missing[name] = {key: post for key, post in posts_by_key.items() if int(key, 16) % processes == rank}
        total = len(missing["image"] | missing["clip_image"]) + len(missing["text"]) + len(missing["clip_text"])
        with tqdm(desc="Encoding", unit=" inputs", total=total, delay=1, mininterval=1, disable=rank > 0) as bar:
            for count in self.fill_in_steps(missing):
                bar.update(count)
        if processes == 1:  # Not while the others have still to read this share.
            self.cache.trim()

    def keep(self, name: str, tensors: dict[str, Tensor]) -> None:
        stored = self.cache.write(self._subfolder(name), tensors)
        super().keep(name, stored)

    def _subfolder(self, name: str) -> str:
        """Where a feature is cached: its name, and a digest of all that decides its values."""
        source = source_of(name, self.model.config.encoders)
        reference = self.model.config.encoders[FEATURES[source].encoder]
        is_text = FEATURES[source].modality == "text"
        size = self.processor.token_limit(source) if is_text else [reference.get("image_size"), DECODED_SIDE]
        precision = str(self.model.encoders.precision())
        weights = reference["revision"] + reference.get("adapter", "")
        layer_groups = [reference["layer_groups"]] if "layer_groups" in reference else []
        recipe = json.dumps([weights, PREPROCESSING_VERSION, size, precision, *layer_groups])
        digest = hashlib.sha256(recipe.encode()).hexdigest()
        return f"{name}-{digest[:16]}"


def _read_shard(shard: Path, keys: set[str]) -> dict[str, Tensor]:
    with safe_open(shard, framework="pt") as file:
        found = {key: file.get_tensor(key) for key in keys.intersection(file.keys())}
    if found:
        os.utime(shard)
    return found
