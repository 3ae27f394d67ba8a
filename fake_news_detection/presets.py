"""Named choices of encoders. Each is "repo", "repo@revision" or a local folder."""

BERT_EN = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"
BERT_ZH = "google-bert/bert-base-chinese@8f23c25b06e129b6c986331a13d8d025a92cf0ea"
MAE = "facebook/vit-mae-base@25b184bea5538bf5c4c852c79d221195fdd2778d"
SIGLIP = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"

PRESETS = {
    "base-en": {"text": BERT_EN, "image": MAE, "clip": SIGLIP},
    "base-zh": {"text": BERT_ZH, "image": MAE, "clip": SIGLIP},
    "paper-en": {"text": BERT_EN, "image": MAE, "clip": "openai/clip-vit-base-patch16"},
    "paper-zh": {"text": BERT_ZH, "image": MAE, "clip": "OFA-Sys/chinese-clip-vit-base-patch16"},
}
DEFAULT_PRESET = "base-en"


def training_defaults(preset: str) -> dict[str, float]:
    """Our additions to the papers' training, chosen by grouped AUC. The paper presets have none of them."""
    additions = {"label_smoothing": 0.2, "modality_dropout": 0.1, "weight_averaging": 0.5}
    return dict.fromkeys(additions, 0.0) if preset.startswith("paper-") else additions
