"""Find and load a checkpoint. The installed code runs it; the code inside it never does."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel
from transformers.utils import cached_file

from dataset_scripts.hub import is_repo_id
from modeling_shared.detector.configuration_detector import TASK, DetectorConfig
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.pipeline_detector import FakeNewsPipeline
from modeling_shared.saving.checkpoint_files import CONFIG_FILE, METRICS_FILE

# In place of a folder or a repo: the checkpoint that ships in the package.
BUNDLED = "bundled"
BUNDLED_FOLDER = Path(__file__).with_name(BUNDLED)


class PipelineModel:
    """What `pipeline` loads a checkpoint with, so that posts with no pictures download no picture encoder."""

    @staticmethod
    def from_pretrained(name: str, **options: Any) -> DetectorModel:
        return AutoModel.from_pretrained(name, lazy_pictures=True, **options)


def locate(name: str) -> str:
    """A folder, a Hub repo, or "bundled" for the checkpoint that ships in this package."""
    if is_repo_id(name) or Path(name, CONFIG_FILE).is_file():
        return name
    if name == BUNDLED:
        return str(BUNDLED_FOLDER)
    raise FileNotFoundError(f"{name} is not a checkpoint: it has no config.json. Make one with `fake-news train`")


def load_config(name: str) -> DetectorConfig:
    config = AutoConfig.from_pretrained(locate(name), trust_remote_code=False)
    if not isinstance(config, DetectorConfig):
        raise ValueError(f"{name} is a {config.model_type} model, not a fake-news detector")
    return config


def read_metrics(name: str) -> dict[str, Any]:
    """Nothing for a checkpoint that `save_pretrained` alone wrote."""
    try:
        return json.loads(Path(cached_file(locate(name), METRICS_FILE)).read_bytes())
    except OSError:
        return {}


def load_model(name: str, lazy_pictures: bool = False) -> DetectorModel:
    options = {"config": load_config(name), "trust_remote_code": False, "lazy_pictures": lazy_pictures}
    return AutoModel.from_pretrained(locate(name), **options)


def load_pipeline(name: str, device: str | None = None, **options: Any) -> FakeNewsPipeline:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"the device {device!r} cannot be used: {error}") from None
    model = load_model(name, lazy_pictures=True)
    if device:  # Among several processes, a pipeline ignores its `device` and follows the model.
        model.to(device)
    return FakeNewsPipeline(model=model, task=TASK, device=device, **options)
