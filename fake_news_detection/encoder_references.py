"""The reference that a checkpoint keeps to an encoder."""

from typing import Any

from transformers import AutoConfig

from dataset_scripts.pinning import pin_model
from modeling_shared.encoder_sources import quiet_transformers
from modeling_shared.processing_post import CLIP_TEXT_TOKENS


def pin_encoder(role: str, name: str) -> dict[str, Any]:
    """The reference for `name` ("repo", "repo@revision" or a folder) as the "text", "image" or "clip" encoder."""
    repo, commit, digest = pin_model(name)
    reference = {"repo": repo, "revision": digest, **({} if commit else {"location": "folder"})}
    with quiet_transformers():
        config = AutoConfig.from_pretrained(repo, revision=commit, trust_remote_code=False)
    if (role == "clip") != (config.model_type in CLIP_TEXT_TOKENS):
        raise ValueError(f"{name} is a {config.model_type} model, which cannot be the {role} encoder")
    if role != "clip":
        width = config.hidden_size
    else:
        width = config.text_config.projection_size if config.model_type == "siglip" else config.projection_dim
    return {**reference, "model_type": config.model_type, "width": width}
