"""The arguments of `fake-news train` and `train_accelerate.py`."""

from dataclasses import dataclass, field
from typing import Any

from modeling_glpn.configuration_glpn import VARIANTS

from ..feature_cache import DEFAULT_MAX_GB
from ..presets import COMPACT_IMAGE_SIZE, DEFAULT_PRESET, MODELS, PRESETS, training_defaults

_STUDENT = ["views", "distilled_views", "use_attention", "num_attention_heads", "modality_dropout"]
_DISTILLATION = ["distillation_weight", "kl_weight", "kl_temperature"]
_GRAPH = ["variant", "similarity_threshold", "mask_rate", "group_mask_rate", "pseudo_label_share"]
_ONLY_FOR = {
    **dict.fromkeys([*_STUDENT, *_DISTILLATION], "llm-mrd"),
    **dict.fromkeys([*_GRAPH, "feature_column", "feature_model"], "glpn"),
}


def option(default: Any, text: str, **argparse_kwargs: Any) -> Any:
    return field(default=default, metadata={"help": text, **argparse_kwargs})


@dataclass
class TrainingOptions:
    dataset: str = field(metadata={"help": "a prepared dataset: its folder or Hub repo"})
    output_dir: str = field(metadata={"help": "where the checkpoint and metrics.json go", "aliases": ["--output"]})
    model: str = option("llm-mrd", "the model to train", choices=MODELS)
    preset: str = option(DEFAULT_PRESET, "which frozen encoders to use", choices=list(PRESETS))
    text_encoder: str | None = option(None, "in place of the preset's: a repo, repo@revision or folder")
    image_encoder: str | None = option(None, "likewise")
    clip_encoder: str | None = option(None, "likewise; CLIP, Chinese-CLIP or SigLIP")
    image_size: int | None = option(
        None, f"the side that a SigLIP image encoder sees pictures at; compact: {COMPACT_IMAGE_SIZE}"
    )
    use_wording: bool | None = option(None, "add a linear model on the text's n-grams; default: in compact only")
    embed_encoders: bool = option(False, "store the encoders inside the checkpoint, not by reference")

    seed: int = option(0, "for the initial weights, the order of posts and dropout")
    gradient_accumulation_steps: int = option(1, "steps an update")
    weight_decay: float = option(0.05, "for AdamW")
    # These default by the model and the preset: see `training_defaults`.
    epochs: int = option(None, "at most this many")
    patience: int = option(None, "stop after this many epochs with no gain on validation")
    batch_size: int = option(None, "posts a step, on each process")
    learning_rate: float = option(None, "for AdamW")
    posts_per_image: int = option(None, "an epoch draws at most this many of one picture's posts; 0 for all")
    label_smoothing: float = option(None, "in every cross-entropy")
    weight_averaging: float = option(None, "the share of earlier epochs in the weights kept")
    modality_dropout: float = option(None, "LLM-MRD: how often a post loses its text or its picture")
    group_mask_rate: float = option(None, "GLPN: how often a group of copies loses its labels and its edges")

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

    variant: str | None = option(None, "GLPN: the paper's model (the default), or a comparison", choices=VARIANTS)
    similarity_threshold: float | None = option(None, "GLPN: theta")
    mask_rate: float | None = option(None, "GLPN: rho")
    pseudo_label_share: float | None = option(None, "GLPN: the share of the LLM's verdicts that is used")
    feature_column: str | None = option(None, "GLPN: take node features from this column of the dataset")
    feature_model: str | None = option(None, "GLPN: take node features from this LLM-MRD checkpoint")

    def __post_init__(self) -> None:
        if self.model not in MODELS or self.preset not in PRESETS:
            raise ValueError(f"the models are {', '.join(MODELS)}, and the presets {', '.join(PRESETS)}")
        for name, model in _ONLY_FOR.items():
            if model != self.model and getattr(self, name) is not None:
                raise ValueError(f"--{name} is for --model {model}")
        if self.image_size is None and self.preset == "compact" and not self.image_encoder:
            self.image_size = COMPACT_IMAGE_SIZE
        if self.feature_column and self.feature_model:
            raise ValueError("node features come from --feature_column or --feature_model, not both")
        for name, default in training_defaults(self.model, self.preset).items():
            if getattr(self, name) is None and _ONLY_FOR.get(name, self.model) == self.model:
                setattr(self, name, default)
        for name in ("modality_dropout", "group_mask_rate", "label_smoothing", "weight_averaging"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise ValueError(f"--{name} must be from 0 up to 1")
        for name in ("epochs", "patience", "batch_size", "gradient_accumulation_steps", "learning_rate"):
            if getattr(self, name) <= 0:
                raise ValueError(f"--{name} must be positive")
        if min(self.seed, self.posts_per_image) < 0:
            raise ValueError("--seed and --posts_per_image must not be negative")

    def encoder(self, role: str) -> str | None:
        return getattr(self, f"{role}_encoder") or PRESETS[self.preset].get(role)

    def wants_wording(self) -> bool:
        """GLPN's comparisons stay as they are published."""
        default = self.preset == "compact" and (self.variant or "glpn").startswith("glpn")
        return default if self.use_wording is None else self.use_wording

    def settings_for(self, config_class: Any) -> dict[str, Any]:
        """The options given that are fields of this config."""
        names = config_class.__dataclass_fields__
        return {name: value for name, value in vars(self).items() if name in names and value is not None}
