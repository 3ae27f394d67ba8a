"""Where a run has got to, saved so that it resumes exactly. One safetensors file: no pickles."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from modeling_shared.saving.atomic_files import atomic_file

PROGRESS_FILES = ("unfinished_run.safetensors", "unfinished_lora.safetensors")


@dataclass
class Progress:
    fingerprint: str
    epoch: int = 0
    updates: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    history: list[dict[str, float]] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)
    # The running average of the epochs' weights, and what it was at the best epoch.
    averaged: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)


def learned_weights(model: nn.Module) -> dict[str, Tensor]:
    """A copy of what training changes."""
    return {name: value.detach().clone() for name, value in model.named_parameters() if value.requires_grad}


def save_progress(path: Path, progress: Progress, model: nn.Module, optimizer: Optimizer) -> None:
    """Write the tensors as "group/name", and the rest as JSON. The optimizer's groups are its parameters' numbers."""
    counters = dict(vars(progress))
    groups = {name: counters.pop(name) for name in ("averaged", "best")}
    groups |= {"model": learned_weights(model), **optimizer.state_dict()["state"]}
    tensors = {f"{group}/{name}": value.clone() for group, state in groups.items() for name, value in state.items()}
    with atomic_file(path) as staged:
        save_file(tensors, staged, metadata={"progress": json.dumps(counters)})


def load_progress(path: Path, fingerprint: str, model: nn.Module, optimizer: Optimizer) -> Progress:
    """Restore the model and the optimizer, and return the rest."""
    groups: dict[str, dict[str, Tensor]] = {}
    device = next(model.parameters()).device
    try:
        with safe_open(path, framework="pt", device=str(device)) as file:
            counters = json.loads(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}); delete it to start the run again") from None
    if counters["fingerprint"] != fingerprint:
        raise ValueError(
            f"{path} is a run with other data or settings. Repeat that command to finish it, or delete the file"
        )
    model.load_state_dict(groups.pop("model"), strict=False)
    progress = Progress(**counters, averaged=groups.pop("averaged"), best=groups.pop("best"))
    optimizer_state = {int(number): state for number, state in groups.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": optimizer_state})
    return progress
