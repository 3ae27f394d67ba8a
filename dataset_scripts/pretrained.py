"""The pretrained models that we use by default, each pinned to a commit, as "repo@commit"."""

BERT_EN = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"
BERT_ZH = "google-bert/bert-base-chinese@8f23c25b06e129b6c986331a13d8d025a92cf0ea"
DINO = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
MAE = "facebook/vit-mae-base@25b184bea5538bf5c4c852c79d221195fdd2778d"
MDEBERTA = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli@8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
RESNET = "microsoft/resnet-50@34c2154c194f829b11125337b98c8f5f9965ff19"
SIGLIP = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"


def reference_to(pin: str, model_type: str) -> dict[str, str]:
    """A pin in the form that `EncoderSources` reads."""
    repo, _, commit = pin.partition("@")
    return {"repo": repo, "revision": commit, "model_type": model_type}
