"""Find and load a checkpoint. The installed code runs it; the code inside it never does."""

from pathlib import Path
from typing import Any

from transformers import AutoModel

from dataset_scripts.hub import is_repo_id

BUNDLED = "bundled"
BUNDLED_FOLDER = Path(__file__).with_name(BUNDLED)


def locate(name: str) -> str:
    """A folder, a Hub repo, or "bundled" for the checkpoint that ships in this package."""
    if is_repo_id(name) or Path(name, "config.json").is_file():
        return name
    if name == BUNDLED:
        return str(BUNDLED_FOLDER)
    raise FileNotFoundError(f"{name} is not a checkpoint: it has no config.json. Make one with `fake-news train`")


def load_model(name: str) -> Any:
    detector = AutoModel.from_pretrained(locate(name), trust_remote_code=False)
    if not hasattr(detector, "explain"):
        raise ValueError(f"{name} is a {detector.config.model_type} model, not a fake-news detector")
    return detector


def check_replaceable(folder: Path) -> None:
    config = folder / "config.json"
    if folder.is_file() or (config.exists() and b"pipeline_detector" not in config.read_bytes()):
        raise ValueError(f"{folder} holds something other than one of our checkpoints; choose another --output_dir")
