"""LoRA adapters in peft's format. Each is merged as its encoder loads, so scoring needs no peft and is as fast."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load
from torch import nn

FILES = ("adapter_config.json", "adapter_model.safetensors")


class Adapter(NamedTuple):
    """The contents of the two FILES."""

    config: bytes
    weights: bytes

    def digest(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, content in zip(FILES, self, strict=True):
            (folder / name).write_bytes(content)

    @torch.no_grad()
    def merge_into(self, encoder: nn.Module) -> None:
        """W += alpha / r B A"""
        config = json.loads(self.config)
        tensors = load(self.weights)
        for key, down in tensors.items():
            if key.endswith(".lora_A.weight"):
                layer = key.removeprefix("base_model.model.").removesuffix(".lora_A.weight")
                weight = encoder.get_parameter(f"{layer}.weight")
                up = tensors[key.replace("lora_A", "lora_B")]
                weight.add_((config["lora_alpha"] / config["r"] * up @ down).to(weight))
