"""Pin an encoder that a user names to exact weights."""

import hashlib
import re
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, is_offline_mode
from transformers import AutoConfig

from modeling_shared.encoder_sources import quiet_transformers
from modeling_shared.processing_post import CLIP_TEXT_TOKENS


def pin_encoder(role: str, name: str) -> dict[str, Any]:
    """The reference for `name` ("repo", "repo@revision" or a folder) as the "text", "image" or "clip" encoder."""
    if Path(name).is_dir():
        reference = {"repo": str(Path(name).resolve()), "revision": _digest_folder(Path(name)), "location": "folder"}
        revision = None
    else:
        repo, _, revision = name.partition("@")
        revision = revision if re.fullmatch("[0-9a-f]{40}", revision) else _safetensors_commit(repo, revision or "main")
        reference = {"repo": repo, "revision": revision}
    with quiet_transformers():
        config = AutoConfig.from_pretrained(reference["repo"], revision=revision, trust_remote_code=False)
    if (role == "clip") != (config.model_type in CLIP_TEXT_TOKENS):
        raise ValueError(f"{name} is a {config.model_type} model, which cannot be the {role} encoder")
    if role != "clip":
        width = config.hidden_size
    else:
        width = config.text_config.projection_size if config.model_type == "siglip" else config.projection_dim
    return {**reference, "model_type": config.model_type, "width": width}


def _safetensors_commit(repo: str, revision: str) -> str:
    """The commit at `revision`, or where that has only pickled weights (as CLIP does), the Hub's conversion of it."""
    commit = Path(hf_hub_download(repo, "config.json", revision=revision)).parent.name
    hub = HfApi()
    if is_offline_mode() or any(file.endswith(".safetensors") for file in hub.list_repo_files(repo, revision=commit)):
        return commit
    for proposal in hub.get_repo_discussions(repo, author="SFconvertbot", discussion_type="pull_request"):
        history = [one.commit_id for one in hub.list_repo_commits(repo, revision=proposal.git_reference)]
        if history[1:2] == [commit]:
            return history[0]
    raise OSError(f"{repo} has no safetensors weights, and pickles are not loaded; name another revision or a folder")


def _digest_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
