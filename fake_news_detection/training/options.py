"""The arguments of `fake-news train` and `train_accelerate.py`."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dataset_scripts.corpus import Corpus
from dataset_scripts.splits import has_own_validation
from modeling_glpn.configuration_glpn import VARIANTS, GLPNLLMConfig
from modeling_hmcan.configuration_hmcan import HMCANConfig
from modeling_llm_mrd.configuration_llm_mrd import DISTILLATION_LOSSES, LLMMRDConfig
from modeling_shared.detector.configuration_detector import DetectorConfig
from modeling_shared.detector.margins import TARGET_ERROR

from ..checkpoints import load_config, read_metrics
from ..feature_cache import DEFAULT_MAX_GB
from ..trust.calibration import FAMILIAR_SHARE
from .presets import (
    COMPACT_IMAGE_SIZE,
    DEFAULT_PRESET,
    MODELS,
    PRESETS,
    default_preset,
    preset_encoders,
    training_defaults,
)

HOLD_OUT = ("auto", "events", "dates", "topics", "datasets", "split")

_STUDENT = ["views", "distilled_views", "use_attention", "use_product", "lora_rank"]
_DISTILLATION = ["distillation_loss", "distillation_weight", "kl_weight", "kl_temperature"]
_GRAPH = ["variant", "similarity_threshold", "mask_rate", "group_mask_rate", "pseudo_label_share"]
_ONLY_FOR = {
    **dict.fromkeys([*_STUDENT, *_DISTILLATION], ("llm-mrd",)),
    **dict.fromkeys(["num_attention_heads", "modality_dropout"], ("llm-mrd", "hmcan")),
    **dict.fromkeys([*_GRAPH, "feature_column", "feature_model"], ("glpn",)),
}
_MODEL_OF_TYPE = {LLMMRDConfig.model_type: "llm-mrd", GLPNLLMConfig.model_type: "glpn", HMCANConfig.model_type: "hmcan"}
_PARTS = ["text_encoder", "image_encoder", "clip_encoder", "feature_model"]
# These name a model, perhaps by a local path.
_MODEL_NAMES = ["init", *_PARTS]
# These decide the model's shape, so a checkpoint in --init fixes them.
_SHAPE = [
    *_PARTS,
    "image_size",
    "use_wording",
    "views",
    "use_attention",
    "use_product",
    "hidden_size",
    "num_attention_heads",
    "variant",
    "feature_column",
]
# These say where things go. Changing them does not make a different run.
_PLACES = [
    "dataset",
    "output_dir",
    "embed_encoders",
    "report_to",
    "cache_dir",
    "cache_max_gb",
    "push_to_hub",
    "hub_model_id",
    "public",
]


def option(default: Any, text: str, **argparse_kwargs: Any) -> Any:
    return field(default=default, metadata={"help": text, **argparse_kwargs})


def switch(text: str) -> Any:
    """A boolean that is None unless it is given: bare, or with true or false."""
    return option(None, text, nargs="?", const=True)


@dataclass
class TrainingOptions:
    dataset: list[str] = field(metadata={"help": "prepared datasets, labelled tables or memories: one or several"})
    output_dir: str = field(metadata={"help": "where the checkpoint and metrics.json go", "aliases": ["--output"]})
    model: str = option(None, "the model to train; default: that of --init, or llm-mrd", choices=MODELS)
    init: str | None = option(None, 'start from this checkpoint: a folder, a Hub repo or "bundled"')
    from_scratch: bool | None = switch("even on a small table, where the bundled checkpoint is the usual start")
    preset: str = option(
        None, f"which frozen encoders to use; default: {DEFAULT_PRESET}, or base-en for HMCAN", choices=list(PRESETS)
    )
    text_encoder: str | None = option(None, "in place of the preset's: a repo, repo@revision or folder")
    image_encoder: str | None = option(None, "likewise")
    clip_encoder: str | None = option(None, "likewise; CLIP, Chinese-CLIP or SigLIP")
    image_size: int | None = option(
        None, f"the side that a SigLIP image encoder sees pictures at; compact: {COMPACT_IMAGE_SIZE}"
    )
    use_wording: bool | None = switch("add a linear model on the text's n-grams; default: in compact only")
    embed_encoders: bool = option(False, "store the encoders inside the checkpoint, not by reference")
    lora_rank: int | None = option(None, "LLM-MRD: afterwards, also train LoRA adapters of this rank on the encoders")
    lora_epochs: int = option(4, "at most this many with the adapters")
    hold_out: str = option("auto", "what to validate on; split is the dataset's validation split", choices=HOLD_OUT)
    use_verdicts: bool | None = switch("learn from the teacher's verdicts; default: where the dataset has them")
    target_error: float = option(TARGET_ERROR, "the share of the posts not marked unsure that may be wrong")
    familiar_share: float = option(FAMILIAR_SHARE, "of validation; a post that leans real is unsure if it lies beyond")
    push_to_hub: bool = option(False, "upload the checkpoint afterwards, as `fake-news push` does")
    hub_model_id: str | None = option(None, "the repo; default: the name of --output_dir")
    public: bool = option(False, "create a public repo, or upload to one")

    seed: int = option(0, "for the initial weights, the order of posts and dropout")
    gradient_accumulation_steps: int = option(1, "steps an update")
    # These default by the model and the preset: see `training_defaults`.
    epochs: int = option(None, "at most this many")
    patience: int = option(None, "stop after this many epochs with no gain on validation")
    batch_size: int = option(None, "posts a step, on each process")
    learning_rate: float = option(None, "for AdamW")
    weight_decay: float = option(None, "for AdamW; at 0 that is Adam")
    posts_per_image: int = option(None, "an epoch draws at most this many copies of a picture or text; 0 for all")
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
    use_attention: bool | None = switch("false puts a mean in place of every attention")
    use_product: bool | None = switch("add the product of the two embeddings to equation 3; not in the paper presets")
    hidden_size: int | None = option(None, "the width of a view, or of GLPN's hidden layer")
    num_attention_heads: int | None = option(None, "must divide --hidden_size")
    distillation_loss: str | None = option(None, "default: the paper's, kl", choices=DISTILLATION_LOSSES)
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
    feature_model: str | None = option(None, "GLPN: take node features from this LLM-MRD or HMCAN checkpoint")

    def __post_init__(self) -> None:
        if self.init and self.from_scratch:
            raise ValueError("give --init or --from_scratch, not both")
        if self.init:
            self._follow_checkpoint(self.init)
        self.model = self.model or MODELS[0]
        self.preset = self.preset or default_preset(self.model)
        self._check_choices()
        self._fill_defaults()
        self._check_ranges()

    def _check_choices(self) -> None:
        if self.model not in MODELS or self.preset not in PRESETS:
            raise ValueError(f"the models are {', '.join(MODELS)}, and the presets {', '.join(PRESETS)}")
        if self.hold_out not in HOLD_OUT:
            raise ValueError(f"--hold_out is one of {', '.join(HOLD_OUT)}")
        for name, models in _ONLY_FOR.items():
            if self.model not in models and getattr(self, name) is not None:
                raise ValueError(f"--{name} is for --model {' or '.join(models)}")
        if self.feature_column and self.feature_model:
            raise ValueError("node features come from --feature_column or --feature_model, not both")

    def _fill_defaults(self) -> None:
        has_own_tower = self.image_encoder or self.init or self.model == "hmcan"
        if self.image_size is None and self.preset == "compact" and not has_own_tower:
            self.image_size = COMPACT_IMAGE_SIZE
        for name, default in training_defaults(self.model, self.preset).items():
            is_fixed = self.init and name in _SHAPE
            if getattr(self, name) is None and _applies_to(self.model, name) and not is_fixed:
                setattr(self, name, default)

    def _check_ranges(self) -> None:
        for name in ("modality_dropout", "group_mask_rate", "label_smoothing", "weight_averaging"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise ValueError(f"--{name} must be from 0 up to 1")
        for name in ("epochs", "patience", "batch_size", "gradient_accumulation_steps", "learning_rate", "lora_epochs"):
            if getattr(self, name) <= 0:
                raise ValueError(f"--{name} must be positive")
        if min(self.seed, self.posts_per_image, self.lora_rank or 0) < 0:
            raise ValueError("--seed, --posts_per_image and --lora_rank must not be negative")
        for name in ("target_error", "familiar_share"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"--{name} is a share between 0 and 1")

    def _follow_checkpoint(self, name: str) -> None:
        """Take the model and the preset from the checkpoint in --init, and refuse options that contradict it."""
        checkpoint_model = _MODEL_OF_TYPE[load_config(name).model_type]
        if self.model == "glpn" and checkpoint_model != "glpn":
            self.init = None
            self.feature_model = name
            return
        if self.model not in (None, checkpoint_model):
            raise ValueError(
                f"{name} is a checkpoint of --model {checkpoint_model}, from which {self.model} cannot start"
            )
        self.model = checkpoint_model
        settings = read_metrics(name).get("training", {}).get("settings", {})
        preset = settings.get("preset") or self.preset
        if self.preset not in (None, preset):
            raise ValueError("--preset is fixed by the checkpoint in --init")
        self.preset = preset
        for fixed in _SHAPE:
            if getattr(self, fixed) is not None:
                raise ValueError(f"--{fixed} is fixed by the checkpoint in --init")

    @classmethod
    def for_model(cls, model: str, **given: Any) -> "TrainingOptions":
        """These options, less those that belong to other models."""
        applicable = {name: value for name, value in given.items() if _applies_to(model, name)}
        return cls(model=model, **applicable)

    def following(self, corpora: Iterable[Corpus]) -> "TrainingOptions":
        """These options, changed to keep to the validation split if someone chose it and --hold_out is not given."""
        followed = copy.copy(self)
        if self.hold_out == "auto" and any(map(has_own_validation, corpora)):
            followed.hold_out = "split"
        return followed

    def lets_teacher_stand_in(self) -> bool:
        """Neither paper trains on the teacher's verdicts, nor do GLPN's comparisons."""
        is_as_published = self.preset.startswith("paper-") or self.variant not in (None, "glpn-llm")
        return not is_as_published if self.use_verdicts is None else self.use_verdicts

    def has_default_shape(self) -> bool:
        default = TrainingOptions([], "")
        return all(getattr(self, name) == getattr(default, name) for name in ["model", "preset", "init", *_SHAPE])

    def starting_from(self, checkpoint: str) -> "TrainingOptions":
        unset: dict[str, Any] = dict.fromkeys(_SHAPE)
        return replace(self, init=checkpoint, **unset)

    def settings(self) -> dict[str, Any]:
        """What decides the result, with the paths of models cut to their names."""
        given = {name: value for name, value in vars(self).items() if value is not None and name not in _PLACES}
        for name in _MODEL_NAMES:
            if name in given and Path(given[name]).exists():
                given[name] = Path(given[name]).name
        return given

    def encoder(self, role: str) -> str | None:
        return getattr(self, f"{role}_encoder") or preset_encoders(self.model, self.preset).get(role)

    def wants_wording(self) -> bool:
        """Whether to add the wording model. By default GLPN's comparisons lack it, to stay as they are published."""
        if self.use_wording is not None:
            return self.use_wording
        is_comparison = not (self.variant or "glpn").startswith("glpn")
        return self.preset == "compact" and not is_comparison

    def settings_for(self, config_class: type[DetectorConfig]) -> dict[str, Any]:
        """The options given that are fields of this config."""
        names = config_class.__dataclass_fields__
        return {name: value for name, value in vars(self).items() if name in names and value is not None}


def _applies_to(model: str, option_name: str) -> bool:
    return model in _ONLY_FOR.get(option_name, MODELS)
