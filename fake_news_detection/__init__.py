"""Importing this package registers the "fake-news-detection" task and the Auto classes."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

import fake_news_memory  # noqa: F401  It turns ONNX Runtime's telemetry off.
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.modeling_glpn import GLPNLLMModel
from modeling_hmcan.configuration_hmcan import HMCANConfig
from modeling_hmcan.modeling_hmcan import HMCANModel
from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.detector.configuration_detector import TASK
from modeling_shared.encoders.encoder_sources import EncoderSources
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.pipeline_detector import FakeNewsPipeline
from modeling_shared.posts.post_error import PostError

from .checkpoints import BUNDLED_FOLDER, PipelineModel
from .evaluation import METRICS
from .tower_download import download_tower

if TYPE_CHECKING:
    from fake_news_memory.memory import Memory

__all__ = [
    "BUNDLED_FOLDER",
    "METRICS",
    "FakeNewsPipeline",
    "GLPNLLMConfig",
    "GLPNLLMModel",
    "HMCANConfig",
    "HMCANModel",
    "LLMMRDConfig",
    "LLMMRDModel",
    "Memory",
    "PostError",
    "PostProcessor",
]

EncoderSources.download_tower = staticmethod(download_tower)
for _model in (LLMMRDModel, GLPNLLMModel, HMCANModel):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)
    AutoModelForSequenceClassification.register(_model.config_class, _model)
    AutoProcessor.register(_model.config_class, PostProcessor)
PIPELINE_REGISTRY.register_pipeline(
    TASK, FakeNewsPipeline, pt_model=PipelineModel, default={"model": (str(BUNDLED_FOLDER), None)}, type="multimodal"
)
# transformers warns that a task's default model may change on the Hub. Ours is in this package.
logging.getLogger("transformers.pipelines").addFilter(
    lambda record: f"defaulted to {BUNDLED_FOLDER}" not in record.getMessage()
)


def __getattr__(name: str) -> Any:
    """The memory's libraries are imported only by a program that uses it."""
    if name == "Memory":
        return import_module("fake_news_memory.memory").Memory
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
