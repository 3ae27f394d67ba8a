"""The reference that a checkpoint keeps to an encoder."""

from typing import Any

from transformers import AutoConfig

from dataset_scripts.pinning import pin_model
from modeling_shared.detector.configuration_detector import DetectorConfig
from modeling_shared.encoders.encoder_sources import quiet_transformers
from modeling_shared.encoders.features import FEATURES, source_of
from modeling_shared.encoders.processing_post import CLIP_TEXT_TOKENS

from .options import TrainingOptions

LONGEST_GRAM = 5


def add_encoders(config: DetectorConfig, options: TrainingOptions) -> None:
    """Give the config a reference to each encoder that its features need, and the wording model if it is wanted."""
    config.use_wording = options.wants_wording() and bool(config.features_for(True, False))
    config.longest_gram = LONGEST_GRAM
    features = config.features_for(True, True)
    # A student inside a GLPN keeps the embeddings that its cross view was trained on.
    is_settled = "cross" in (getattr(config, "student", None) or {}).get("views", [])
    has_clip = "clip" in config.encoders or (options.encoder("clip") and not is_settled)
    for feature in features:
        role = FEATURES[source_of(feature, ["clip"] if has_clip else [])].encoder
        if role not in config.encoders:
            config.encoders[role] = pin_encoder(role, str(options.encoder(role)), options.image_size)


def pin_encoder(role: str, name: str, image_size: int | None = None) -> dict[str, Any]:
    """The reference for `name` ("repo", "repo@revision" or a folder) as the "text", "image" or "clip" encoder."""
    repo, commit, digest = pin_model(name)
    reference: dict[str, Any] = {"repo": repo, "revision": digest, **({} if commit else {"location": "folder"})}
    with quiet_transformers():
        config = AutoConfig.from_pretrained(repo, revision=commit, trust_remote_code=False)
    if role == "image" and config.model_type == "siglip":
        config = config.vision_config
    if (role == "clip") != (config.model_type in CLIP_TEXT_TOKENS):
        raise ValueError(f"{name} is a {config.model_type} model, which cannot be the {role} encoder")
    if role == "image" and image_size is not None:
        is_siglip = config.model_type == "siglip_vision_model"
        if not is_siglip or image_size not in range(config.patch_size, config.image_size + 1, config.patch_size):
            raise ValueError("--image_size is for a SigLIP image encoder: a multiple of its patch, up to its own size")
        reference["image_size"] = image_size
    if role != "clip":
        width = config.hidden_size
    else:
        width = config.text_config.projection_size if config.model_type == "siglip" else config.projection_dim
    return {**reference, "model_type": config.model_type, "width": width}
