"""The pretrained encoders: loaded when first needed, and trained only through LoRA."""

import ctypes
import hashlib
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel, SiglipVisionModel, ViTModel

from ..saving.checkpoint_files import WEIGHTS_FILE
from .encoder_sources import EncoderSources
from .fast_kernels import fast_kernels
from .features import FEATURES, derive, source_of
from .siglip_tower import run_siglip_tower
from .weight_samples import sample_weights, still_has

# In all, and of padding: on a CPU, a new batch costs about as much as that many more tokens.
TOKENS_PER_BATCH = {"cpu": (1320, 100), "accelerator": (16_000, 16_000)}
# Each length of text leaves gaps of another size in the heap.
TEXT_BATCHES_PER_RELEASE = 2
# Many checkpoints lack these, and then they are random.
UNUSED_WEIGHTS = "pooler."
LOADERS: dict[str, tuple[Any, dict[str, Any]]] = {
    # ViTMAEModel drops or shuffles patches even in eval mode. The same weights in a ViTModel do not.
    **dict.fromkeys(["vit_mae", "vit"], (ViTModel, {"add_pooling_layer": False})),
    "siglip_vision_model": (SiglipVisionModel, {}),
}


class FrozenEncoders(nn.ModuleDict):
    def __init__(self, sources: EncoderSources) -> None:
        super().__init__()
        self.sources = sources
        self.loaded_weights: dict[str, dict[str, Tensor]] = {}
        # Follows the model's `.to()`, so that an encoder loaded later lands beside it. Its value is never read.
        self.placement = nn.Buffer(torch.zeros(()), persistent=False)

    def train(self, mode: bool = True) -> "FrozenEncoders":
        return super().train(False)

    def load(self, name: str) -> PreTrainedModel:
        if name not in self:
            self[name] = self._read(name).requires_grad_(False).to(self.placement.device)
            self.loaded_weights[name] = sample_weights(self[name])
        return self[name]

    def are_as_loaded(self) -> bool:
        return all(still_has(self[name], samples) for name, samples in self.loaded_weights.items() if name in self)

    def record_tuning(self) -> None:
        """Mark the reference of each encoder whose weights are no longer those that it names."""
        for name, encoder in self.items():
            digest = _digest_weights(encoder)
            try:
                is_tuned = digest != _digest_weights(self._read(name))
            except OSError:  # Its source has gone, so these weights are the only ones.
                is_tuned = True
            if is_tuned:
                self.sources.references[name]["tuned"] = digest

    def _read(self, name: str) -> PreTrainedModel:
        reference = self.sources.references[name]
        loader, options = LOADERS.get(reference["model_type"], (AutoModel, {}))
        encoder, report = self.sources.load(
            name,
            loader,
            WEIGHTS_FILE,
            use_safetensors=True,
            output_loading_info=True,
            dtype=self.placement.dtype,
            **options,
        )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(UNUSED_WEIGHTS)):
            raise OSError(f"the {name} encoder lacks {len(missing)} weights, such as {missing[0]}")
        if "adapter" in reference:
            self.sources.adapter(name).merge_into(encoder)
        return encoder

    def encode(self, source: str, inputs: Tensor, attention_mask: Tensor | None = None) -> dict[str, list[Tensor]]:
        """Run one encoder on token ids (padded on the right) or pixels.

        Returns, for each feature that comes from `source`, a (tokens, width) tensor for each row.
        """
        encoder = self.load(FEATURES[source].encoder)
        layer_groups = self.sources.references[FEATURES[source].encoder].get("layer_groups")
        device = self.placement.device
        lengths = _lengths(inputs, attention_mask)
        budget = TOKENS_PER_BATCH["cpu" if device.type == "cpu" else "accelerator"]
        outputs = {}
        for number, rows in enumerate(_batches_by_length(lengths, *budget), 1):
            longest = lengths[rows[0]]
            if inputs.is_floating_point():
                batch = {"pixel_values": inputs[rows].to(device, self.placement.dtype)}
            else:
                if number % TEXT_BATCHES_PER_RELEASE == 0 and device.type == "cpu":
                    release_freed_memory()
                batch = {"input_ids": inputs[rows, :longest].to(device)}
                if attention_mask is not None:
                    batch["attention_mask"] = attention_mask[rows, :longest].to(device)
            with self._lower_precision(encoder), fast_kernels(device):
                states = run_encoder(encoder, source, batch, layer_groups).to(self.placement.dtype)
            for row, state in zip(rows, states, strict=True):
                outputs[row] = (state[: lengths[row]] if source == "text" else state).clone()
        names = [name for name in FEATURES if source_of(name, self.sources.references) == source]
        return {name: [derive(name, source, outputs[row]) for row in range(len(inputs))] for name in names}

    def precision(self) -> torch.dtype:
        """Of the encoders' matrix products, int16 aside. On a CPU, bf16 moves probabilities by more than 0.01."""
        if self.placement.device.type == "cuda" and self.placement.dtype == torch.float32:
            return torch.float16  # Nearer to fp32 than bf16 is, and as fast.
        return self.placement.dtype

    def _lower_precision(self, encoder: nn.Module) -> AbstractContextManager[Any]:
        if self.placement.device.type != "cuda":
            return nullcontext()
        is_training = torch.is_grad_enabled() and any(parameter.requires_grad for parameter in encoder.parameters())
        return nullcontext() if is_training else torch.autocast("cuda", self.precision())


def run_encoder(
    encoder: PreTrainedModel, feature: str, batch: dict[str, Tensor], layer_groups: int | None = None
) -> Tensor:
    if feature == "clip_text":
        return encoder.get_text_features(**batch).pooler_output[:, None]
    if feature == "clip_image":
        return encoder.get_image_features(**batch).pooler_output[:, None]
    if isinstance(encoder, SiglipVisionModel):
        return run_siglip_tower(encoder, batch["pixel_values"])
    if layer_groups:
        layers = torch.stack(encoder(**batch, output_hidden_states=True).hidden_states[1:])  # Less the embeddings.
        return torch.cat([group.sum(0) for group in layers.tensor_split(layer_groups)], dim=-1)
    states = encoder(**batch).last_hidden_state
    if encoder.config.model_type == "resnet":  # Its regions, after their mean in place of a class token.
        regions = states.flatten(2).mT
        return torch.cat([regions.mean(1, keepdim=True), regions], dim=1)
    return states


def release_freed_memory() -> None:
    """glibc keeps the gaps between live tensors, which add up to 0.5 GB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _lengths(inputs: Tensor, attention_mask: Tensor | None) -> list[int]:
    """Each row's count of tokens. A picture is taken to have one for each 16 x 16 patch."""
    if attention_mask is not None:
        return attention_mask.sum(1).tolist()
    length = (inputs.shape[-1] // 16) ** 2 + 1 if inputs.is_floating_point() else inputs.shape[1]
    return [length] * len(inputs)


def _digest_weights(encoder: nn.Module) -> str:
    digest = hashlib.sha256()
    for key, tensor in encoder.state_dict().items():
        if not key.startswith(UNUSED_WEIGHTS):
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()


def _batches_by_length(lengths: list[int], budget: int, padding: int) -> Iterator[list[int]]:
    """Rows from longest to shortest, in batches of at most `budget` tokens, of which at most `padding` are padding."""
    batch: list[int] = []
    filled = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        padded_size = (len(batch) + 1) * lengths[batch[0]] if batch else 0
        if padded_size > min(budget, filled + lengths[row] + padding):
            yield batch
            batch = []
            filled = 0
        batch.append(row)
        filled += lengths[row]
    if batch:
        yield batch
