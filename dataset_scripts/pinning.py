"""Pin a model that a user names to exact weights."""

import hashlib
import re
from pathlib import Path

from huggingface_hub import HfApi, hf_hub_download, is_offline_mode


def pin_model(name: str) -> tuple[str, str | None, str]:
    """For "repo", "repo@revision" or a folder: where it is, its commit (None for a folder), and a digest of it."""
    if Path(name).is_dir():
        return str(Path(name).resolve()), None, _digest_folder(Path(name))
    repo, _, revision = name.partition("@")
    commit = revision if re.fullmatch("[0-9a-f]{40}", revision) else _safetensors_commit(repo, revision or "main")
    return repo, commit, commit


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
