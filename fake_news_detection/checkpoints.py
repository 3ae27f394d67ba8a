"""Find, load and save a checkpoint. The installed code runs it; the code inside it never does."""

import json
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoConfig, AutoModel
from transformers.utils import cached_file

from dataset_scripts.hub import BUNDLED, is_repo_id
from model_cards.render import render_card
from modeling_shared.atomic_files import write_text
from modeling_shared.checkpoint_files import CONFIG_FILE, PROCESSOR_FILE, WEIGHTS_FILE, check_replaceable
from modeling_shared.pipeline_detector import FakeNewsPipeline
from modeling_shared.remote_code import code_files
from modeling_shared.run_records import CARD_FILE, METRICS_FILE, is_generated, is_run_record

BUNDLED_FOLDER = Path(__file__).with_name(BUNDLED)


def locate(name: str) -> str:
    """A folder, a Hub repo, or "bundled" for the checkpoint that ships in this package."""
    if is_repo_id(name) or Path(name, "config.json").is_file():
        return name
    if name == BUNDLED:
        return str(BUNDLED_FOLDER)
    raise FileNotFoundError(f"{name} is not a checkpoint: it has no config.json. Make one with `fake-news train`")


def load_config(name: str) -> Any:
    return AutoConfig.from_pretrained(locate(name), trust_remote_code=False)


def read_metrics(name: str) -> dict[str, Any]:
    """Nothing for a checkpoint that `save_pretrained` alone wrote."""
    try:
        return json.loads(Path(cached_file(locate(name), METRICS_FILE)).read_bytes())
    except OSError:
        return {}


def load_model(name: str) -> Any:
    detector = AutoModel.from_pretrained(locate(name), trust_remote_code=False)
    if not hasattr(detector, "explain"):
        raise ValueError(f"{name} is a {detector.config.model_type} model, not a fake-news detector")
    return detector


def check_output_folder(folder: Path, model_type: str) -> None:
    """Refuse, before any long work, a folder in which a checkpoint would replace one of the user's files."""
    model_class = MODEL_MAPPING[CONFIG_MAPPING[model_type]]
    code = [file.name for file in code_files(model_class, FakeNewsPipeline)]
    check_replaceable(folder, [CONFIG_FILE, PROCESSOR_FILE, WEIGHTS_FILE, *code])
    if not is_run_record(folder / METRICS_FILE):
        check_replaceable(folder, [METRICS_FILE])


def save_checkpoint(model: Any, folder: Path, metrics: dict[str, Any], embed_encoders: bool = False) -> None:
    """With metrics.json and a card. A card that the user has made their own stays."""
    check_output_folder(folder, model.config.model_type)
    model.save_pretrained(folder, embed_encoders=embed_encoders)
    write_text(folder / METRICS_FILE, json.dumps(metrics, indent=2) + "\n")
    card = folder / CARD_FILE
    if not card.exists() or is_generated(card):
        saved_config = load_config(str(folder))  # It holds no local path.
        write_text(card, render_card(saved_config, metrics, folder.resolve().name))
