"""A second stage for LLM-MRD: go on training the student, with LoRA adapters on its encoders."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from accelerate import Accelerator
from accelerate.utils import set_seed
from safetensors.torch import save

from dataset_scripts.corpus import Row
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.adapters import Adapter
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.encoders.features import FEATURES

from ..evaluation.predictions import network_margins
from ..extras import require
from .loop import Trainee, fit
from .options import TrainingOptions
from .progress import Progress
from .rows.folds import Fold
from .student import StudentTask

if TYPE_CHECKING:  # peft is an extra.
    from peft import PeftMixedModel, PeftModel

# BERT's names, and those of ViT, CLIP and SigLIP.
ADAPTED_LAYERS = r".*\.(query|value|q_proj|v_proj)"
SCHEDULE: dict[str, Any] = {"batch_size": 16, "learning_rate": 3e-4, "patience": 2, "weight_averaging": 0.0}


class LoraTask(StudentTask):
    """The student's task with no stored features: each step runs the encoders."""

    def __init__(self, first: StudentTask, rows: Sequence[Row]) -> None:
        """Take over the first stage's model and data. `StudentTask.__init__` would fit the standardisers again."""
        self.model = first.model
        self.store = first.store
        self.options = first.options
        self.features = first.features
        self.labels = first.labels
        self.units = first.units
        self.teacher = first.teacher
        self.weights = first.weights
        self.rows = rows

    def inputs(self, rows: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        texts = []
        pictures = []
        for number in rows:
            row = self.rows[number]
            kept_features = self.drop_a_modality(self.features[number], rng)
            modalities = {FEATURES[name].modality for name in kept_features}
            texts.append(row.text if "text" in modalities else None)
            pictures.append(row.picture if "image" in modalities else None)
        return dict(self.model.processor(texts, pictures))

    def margins(self, rows: Sequence[Row]) -> np.ndarray:
        store = FeatureStore(self.model)
        store.fill(row.post() for row in rows)
        return network_margins(store, rows)


def check_lora(model: DetectorModel) -> None:
    require("peft", "lora")
    if any("adapter" in reference for reference in model.config.encoders.values()):
        raise ValueError("--init has adapters already; first merge them, by saving it with embed_encoders")


def fit_lora(
    first: StudentTask,
    fold: Fold,
    options: TrainingOptions,
    accelerator: Accelerator,
    progress_file: Path | None,
    fingerprint: str,
) -> Progress:
    """Train the student with adapters. It is left with a reference to each adapter, and its encoders unloaded."""
    from peft import LoraConfig, get_peft_model

    model = first.model
    rank = options.lora_rank or 0
    set_seed(options.seed)
    adapted = {}
    for name in model.config.encoders:
        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=ADAPTED_LAYERS)
        adapted[name] = get_peft_model(model.encoders.load(name), config)  # It changes the encoder in place.
    stage = replace(options, epochs=options.lora_epochs, **SCHEDULE)
    trainee = Trainee(LoraTask(first, fold.train), fold.held_out)
    progress = fit([trainee], stage, accelerator, progress_file, fingerprint)
    for name, encoder in adapted.items():
        reference = model.config.encoders[name]
        adapter = _export_adapter(encoder, reference)
        model.encoders.sources.adapters[name] = adapter
        reference["adapter"] = adapter.digest()
    model.encoders.clear()
    return progress


def _export_adapter(encoder: "PeftModel | PeftMixedModel", reference: dict[str, Any]) -> Adapter:
    """An encoder's adapter, as the contents of peft's two files."""
    from peft import get_peft_model_state_dict

    base = {"base_model_name_or_path": reference["repo"], "revision": reference["revision"]}
    settings = json.dumps(encoder.peft_config["default"].to_dict() | base, indent=2)
    state = get_peft_model_state_dict(encoder, save_embedding_layers=False)
    weights = save({key: tensor.cpu() for key, tensor in state.items()}, {"format": "pt"})
    return Adapter(settings.encode(), weights)
