"""Pin a model that a user names to exact weights."""

import hashlib
import re
from pathlib import Path

from huggingface_hub import HfApi, hf_hub_download, is_offline_mode

from modeling_shared.saving.atomic_files import write_text


def pin_model(name: str) -> tuple[str, str | None, str]:
    """For "repo", "repo@revision" or a folder: where it is, its commit (None for a folder), and a digest of it."""
    if Path(name).is_dir():
        return str(Path(name).resolve()), None, _digest_folder(Path(name))
    repo, _, revision = name.partition("@")
    is_commit = re.fullmatch("[0-9a-f]{40}", revision)
    commit = revision if is_commit else _safetensors_commit(repo, revision or "main")
    return repo, commit, commit


def _safetensors_commit(repo: str, revision: str) -> str:
    """The commit at `revision`, or where that has only pickled weights (as CLIP does), the Hub's conversion of it."""
    snapshot = Path(hf_hub_download(repo, "config.json", revision=revision)).parent
    commit = snapshot.name
    # A reference of our own in the Hub's cache, so that a later run finds the conversion offline.
    conversion_ref = snapshot.parents[1] / "refs" / f"safetensors-of-{commit}"
    if conversion_ref.exists():
        return conversion_ref.read_text()
    if is_offline_mode() or any(snapshot.glob("*.safetensors")):
        return commit
    hub = HfApi()
    if any(file.endswith(".safetensors") for file in hub.list_repo_files(repo, revision=commit)):
        return commit
    for proposal in hub.get_repo_discussions(repo, author="SFconvertbot", discussion_type="pull_request"):
        commits = hub.list_repo_commits(repo, revision=proposal.git_reference)  # Newest first.
        if len(commits) > 1 and commits[1].commit_id == commit:
            conversion = commits[0].commit_id
            hf_hub_download(repo, "config.json", revision=conversion)  # A reference must name a cached commit.
            write_text(conversion_ref, conversion)
            return conversion
    raise OSError(f"{repo} has no safetensors weights, and pickles are not loaded; name another revision or a folder")


def _digest_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
