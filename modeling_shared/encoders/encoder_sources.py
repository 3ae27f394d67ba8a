"""Where a checkpoint's frozen encoders are: on the Hub at a pinned commit, or inside the checkpoint."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import constants, try_to_load_from_cache
from safetensors import SafetensorError
from transformers.utils import cached_file
from transformers.utils import logging as transformers_logging

from ..saving.checkpoint_files import WEIGHTS_FILE, adapter_folder, embedded_folder
from .adapters import FILES, Adapter

# A reference has "repo", "revision", "model_type" and "width", and "location" where that is not the Hub:
# "folder" (the repo is a local path) or "checkpoint". "adapter" is the digest of a LoRA adapter in the checkpoint.
# "tuned", which is never saved, is the digest of weights that were changed after they were loaded.
References = dict[str, dict[str, Any]]


class EncoderSources:
    # The package sets this. It fills `tower_folder`, and says whether it could.
    download_tower: Callable[[dict[str, Any], dict[str, Any]], bool] = staticmethod(lambda reference, options: False)

    def __init__(
        self,
        references: References,
        checkpoint: str | PathLike | None = None,
        load_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self.references = references
        self.checkpoint = checkpoint
        self.adapters: dict[str, Adapter] = {}
        load_kwargs = load_kwargs or {}
        self.revision = load_kwargs.get("revision")
        self.subfolder = load_kwargs.get("subfolder") or ""
        self.hub_kwargs = {k: load_kwargs[k] for k in ("cache_dir", "local_files_only", "token") if k in load_kwargs}

    def load(self, name: str, loader: Any, main_file: str, **kwargs: Any) -> Any:
        """Call `loader.from_pretrained` on the place where encoder `name` is."""
        reference = self.references[name]
        location = reference.get("location")
        if location == "checkpoint":
            place = self.checkpoint
            kwargs.update(subfolder=Path(self.subfolder, embedded_folder(name)).as_posix(), revision=self.revision)
        else:
            place = reference["repo"]
            kwargs.update(revision=None if location == "folder" else reference["revision"])
        options = self.hub_kwargs | kwargs
        try:
            if location is None:
                # A commit never changes, so once its main file is here the Hub need not be asked.
                cached = try_to_load_from_cache(
                    reference["repo"], main_file, options.get("cache_dir"), options["revision"]
                )
                if isinstance(cached, str):
                    options["local_files_only"] = True
                elif main_file == WEIGHTS_FILE and reference["model_type"] == "siglip_vision_model":
                    tower = tower_folder(reference, self.hub_kwargs)
                    if (tower / WEIGHTS_FILE).exists() or self.download_tower(reference, self.hub_kwargs):
                        place = tower
            with quiet_transformers(), _without_collecting():
                return loader.from_pretrained(place, trust_remote_code=False, **options)
        except (OSError, ValueError, SafetensorError) as error:
            raise OSError(f"cannot load the {name} encoder from {place}: {error}") from error

    def adapter(self, name: str) -> Adapter:
        if name not in self.adapters:
            folder = Path(self.subfolder, adapter_folder(name)).as_posix()
            options = {"subfolder": folder, "revision": self.revision, **self.hub_kwargs}
            adapter = Adapter(*(Path(cached_file(self.checkpoint, file, **options)).read_bytes() for file in FILES))
            if adapter.digest() != self.references[name]["adapter"]:
                raise OSError(f"{self.checkpoint}/{folder} is damaged, or belongs to another checkpoint")
            self.adapters[name] = adapter
        return self.adapters[name]

    def as_saved(self, embed: bool) -> References:
        """The references that a saved checkpoint holds. A local folder is always embedded: its path does not travel."""
        saved = {name: dict(reference) for name, reference in self.references.items()}
        for reference in saved.values():
            if reference.get("location") == "folder":
                reference["repo"] = Path(reference["repo"]).name
            if embed or reference.keys() & {"location", "tuned"}:
                reference["location"] = "checkpoint"
                reference["revision"] += reference.pop("adapter", "")  # It is stored merged.
            if "tuned" in reference:  # Cached features are keyed by the revision.
                reference["revision"] = reference.pop("tuned")
        return saved


def tower_folder(reference: Mapping[str, Any], hub_options: Mapping[str, Any]) -> Path:
    """Of a SigLIP's picture tower alone. It is inside the repo's cache, so it is copied and deleted with that."""
    cache = Path(hub_options.get("cache_dir") or constants.HF_HUB_CACHE)
    return cache / f"models--{reference['repo'].replace('/', '--')}" / "towers" / reference["revision"]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A vocabulary's many small objects would set the garbage collector off again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the reports on unused pretraining heads, and the bars. Missing weights are checked, and raised, by us."""
    verbosity, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    if bars:
        transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
