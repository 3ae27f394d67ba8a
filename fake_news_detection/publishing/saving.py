"""Save a checkpoint with the record of its run."""

import json
from pathlib import Path
from typing import Any

from transformers import AutoConfig

from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.saving.atomic_files import write_text
from modeling_shared.saving.checkpoint_files import (
    CARD_FILE,
    CONFIG_FILE,
    METRICS_FILE,
    PROCESSOR_FILE,
    WEIGHTS_FILE,
    check_replaceable,
    is_generated,
    is_run_record,
)

from ..checkpoints import load_config
from .cards import render_card


def check_output_folder(folder: Path, model_type: str) -> None:
    """Refuse, before any long work, a folder in which a checkpoint would replace one of the user's files."""
    code_file = AutoConfig.for_model(model_type).code_file
    check_replaceable(folder, [CONFIG_FILE, PROCESSOR_FILE, WEIGHTS_FILE, f"{code_file}.py"])
    if not is_run_record(folder / METRICS_FILE):
        check_replaceable(folder, [METRICS_FILE])


def save_checkpoint(model: DetectorModel, folder: Path, metrics: dict[str, Any], embed_encoders: bool = False) -> None:
    """Save the model with metrics.json and a card. A card that the user has made their own stays."""
    check_output_folder(folder, model.config.model_type)
    model.save_pretrained(folder, embed_encoders=embed_encoders)
    write_text(folder / METRICS_FILE, json.dumps(metrics, indent=2) + "\n")
    card = folder / CARD_FILE
    if not card.exists() or is_generated(card):
        saved_config = load_config(str(folder))  # It holds no local path.
        write_text(card, render_card(saved_config, metrics, folder.resolve().name))
