"""Find, load and save a checkpoint. The installed code runs it; the code inside it never does."""

import copy
import json
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModel
from transformers.utils import cached_file

from dataset_scripts.hub import BUNDLED, is_repo_id
from model_cards.render import render_card
from modeling_shared.atomic_files import write_text
from modeling_shared.run_records import CARD_FILE, METRICS_FILE, is_generated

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


def check_replaceable(folder: Path) -> None:
    config = folder / "config.json"
    if folder.is_file() or (config.exists() and b"pipeline_detector" not in config.read_bytes()):
        raise ValueError(f"{folder} holds something other than one of our checkpoints; choose another folder")


def save_checkpoint(model: Any, folder: Path, metrics: dict[str, Any], embed_encoders: bool = False) -> None:
    """With metrics.json and a card. The old ones go first, so that they never describe the new weights."""
    card, config = folder / CARD_FILE, copy.copy(model.config)
    config.encoders = model.encoders.sources.as_saved(False)  # With no local path.
    files = {folder / METRICS_FILE: json.dumps(metrics, indent=2) + "\n"}
    if not card.exists() or is_generated(card):
        files[card] = render_card(config, metrics, folder.resolve().name)
    for path in files:
        path.unlink(missing_ok=True)
    model.save_pretrained(folder, embed_encoders=embed_encoders)
    for path, text in files.items():
        write_text(path, text)
