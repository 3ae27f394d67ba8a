"""The arguments of `fake-news train` and `train_accelerate.py`."""

from dataclasses import dataclass, field
from typing import Any

from ..feature_cache import DEFAULT_MAX_GB
from ..presets import DEFAULT_PRESET, PRESETS, training_defaults


def option(default: Any, text: str, **argparse_kwargs: Any) -> Any:
    return field(default=default, metadata={"help": text, **argparse_kwargs})


@dataclass
class TrainingOptions:
    dataset: str = field(metadata={"help": "a prepared dataset: its folder or Hub repo"})
    output_dir: str = field(metadata={"help": "where the checkpoint and metrics.json go", "aliases": ["--output"]})
    model: str = option("llm-mrd", "the model to train", choices=["llm-mrd"])
    preset: str = option(DEFAULT_PRESET, "which frozen encoders to use", choices=list(PRESETS))
    text_encoder: str | None = option(None, "in place of the preset's: a repo, repo@revision or folder")
    image_encoder: str | None = option(None, "likewise")
    clip_encoder: str | None = option(None, "likewise; CLIP, Chinese-CLIP or SigLIP")
    embed_encoders: bool = option(False, "store the encoders inside the checkpoint, not by reference")

    seed: int = option(0, "for the initial weights, the order of posts and dropout")
    epochs: int = option(40, "at most this many")
    patience: int = option(6, "stop after this many epochs with no gain on validation")
    batch_size: int = option(64, "posts a step, on each process")
    gradient_accumulation_steps: int = option(1, "steps an update")
    learning_rate: float = option(3e-4, "for AdamW")
    weight_decay: float = option(0.05, "for AdamW")
    posts_per_image: int = option(4, "an epoch draws at most this many of one picture's posts")
    modality_dropout: float = option(None, "how often a post loses its text or its picture; set by the preset")
    label_smoothing: float = option(None, "in every cross-entropy; set by the preset")
    weight_averaging: float = option(None, "the share of earlier epochs in the weights kept; set by the preset")
    mixed_precision: str = option("auto", "auto picks by the hardware", choices=["auto", "no", "bf16", "fp16"])
    report_to: list[str] | None = option(None, "Accelerate's trackers, such as tensorboard or wandb")
    cache_dir: str | None = option(None, "the feature cache; by default $FAKE_NEWS_CACHE, or beside the Hub's cache")
    cache_max_gb: float = option(DEFAULT_MAX_GB, "the feature cache's size cap")

    # These go into the model's config, whose own defaults hold unless they are given.
    views: list[str] | None = option(None, "the student's views: text, image, cross")
    distilled_views: list[str] | None = option(None, "the views with a distillation term", nargs="*")
    use_attention: bool | None = option(None, "false puts a mean in place of every attention")
    num_attention_heads: int | None = option(None, "must divide 384")
    distillation_weight: float | None = option(None, "lambda")
    kl_weight: float | None = option(None, "alpha")
    kl_temperature: float | None = option(None, "tau")
    dropout: float | None = option(None, "dropout inside the model")
    feature_dropout: float | None = option(None, "dropout on the encoders' features")

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise ValueError(f"unknown preset {self.preset}; the presets are {', '.join(PRESETS)}")
        for name, default in training_defaults(self.preset).items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        for name in ("modality_dropout", "label_smoothing", "weight_averaging"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"--{name} must be from 0 up to 1")
        for name in ("epochs", "patience", "batch_size", "gradient_accumulation_steps", "posts_per_image"):
            if getattr(self, name) < 1:
                raise ValueError(f"--{name} must be at least 1")
        if self.seed < 0 or self.learning_rate <= 0:
            raise ValueError("--seed must not be negative, and --learning_rate must be positive")

    def encoder(self, role: str) -> str:
        return getattr(self, f"{role}_encoder") or PRESETS[self.preset][role]

    def settings_for(self, config_class: Any) -> dict[str, Any]:
        """The options given that are fields of this config."""
        names = config_class.__dataclass_fields__
        return {name: value for name, value in vars(self).items() if name in names and value is not None}
