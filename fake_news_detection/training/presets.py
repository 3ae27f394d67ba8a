"""Named choices of encoders. Each is "repo", "repo@revision" or a local folder."""

from dataset_scripts.pretrained import BERT_EN, BERT_ZH, MAE, MINILM, RESNET, SIGLIP

# `compact` has SigLIP, not the cheaper DINOv2-small: with that, GLPN did badly on MediaEval (docs/benchmarks.md).
PRESETS = {
    "compact": {"text": MINILM, "image": SIGLIP},
    "base-en": {"text": BERT_EN, "image": MAE, "clip": SIGLIP},
    "base-zh": {"text": BERT_ZH, "image": MAE, "clip": SIGLIP},
    "paper-en": {"text": BERT_EN, "image": MAE, "clip": "openai/clip-vit-base-patch16"},
    "paper-zh": {"text": BERT_ZH, "image": MAE, "clip": "OFA-Sys/chinese-clip-vit-base-patch16"},
}
DEFAULT_PRESET = "compact"
COMPACT_IMAGE_SIZE = 144


# Our additions to the papers' training, chosen by grouped AUC. The paper presets have none of them.
_ADDITIONS = {
    "label_smoothing": 0.2,
    "weight_averaging": 0.5,
    "weight_decay": 0.05,
    "modality_dropout": 0.1,
    "group_mask_rate": 0.5,
    "posts_per_image": 3,
    "feature_dropout": 0.2,
    "use_product": True,
}
_SCHEDULES: dict[str, dict[str, float]] = {
    "llm-mrd": {"epochs": 40, "patience": 6, "batch_size": 64, "learning_rate": 3e-4},
    "glpn": {"epochs": 100, "patience": 10, "batch_size": 256, "learning_rate": 1e-3},
    "hmcan": {"epochs": 40, "patience": 3, "batch_size": 64, "learning_rate": 3e-4},
}
# GLPN-LLM as published: every step is on the whole graph.
_PAPER_GLPN = {"epochs": 500, "patience": 50, "batch_size": 2**15, "pseudo_label_share": 0.05}
_COMPACT_STUDENT = {"hidden_size": 192, "learning_rate": 1e-3, "patience": 4, "feature_dropout": 0.3}
# Its attention runs on every token and region, so the published width of 768 costs sixteen times as much.
_NARROW_HMCAN = {"hidden_size": 192, "learning_rate": 1e-3}
MODELS = tuple(_SCHEDULES)


def training_defaults(model: str, preset: str) -> dict[str, float]:
    """The defaults of the options that depend on the model and the preset."""
    defaults = dict(_SCHEDULES[model])
    if preset.startswith("paper-"):
        defaults |= {name: type(value)(0) for name, value in _ADDITIONS.items()}
        if model == "glpn":
            defaults |= _PAPER_GLPN
    else:
        defaults |= _ADDITIONS
        if model == "llm-mrd" and preset == "compact":
            defaults |= _COMPACT_STUDENT
        if model == "hmcan":
            defaults |= _NARROW_HMCAN
    return defaults


def preset_encoders(model: str, preset: str) -> dict[str, str]:
    """By role. HMCAN reads a preset's text encoder, and ResNet's regions."""
    return {"text": PRESETS[preset]["text"], "image": RESNET} if model == "hmcan" else PRESETS[preset]


def default_preset(model: str) -> str:
    return "base-en" if model == "hmcan" else DEFAULT_PRESET
