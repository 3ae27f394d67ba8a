"""Put a folder on the Hub as one commit, so that no revision is ever half of it."""

import re
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token

from .run_records import CARD_FILE, METRICS_FILE, is_generated

# What an earlier upload of a checkpoint may have left, and would be wrong beside the new files.
CHECKPOINT_FILES = r"(encoders|adapters)/.+|model[\w.-]*\.safetensors(\.index\.json)?|metrics\.json"
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")
_WRITTEN_HERE = (CARD_FILE, METRICS_FILE, "config.json", "processor_config.json", "adapter_config.json")


def check_for_secrets(files: dict[str, Path], token: Any = None) -> None:
    secrets = {"your Hub token": token if isinstance(token, str) else get_token()}
    for what, folder in {"your home folder's path": Path.home(), "this folder's path": Path.cwd()}.items():
        secrets[what] = f"{folder.as_posix()}/" if folder != folder.parent else None
    for name, path in files.items():
        text = path.read_text(encoding="utf-8", errors="replace") if Path(name).name in _WRITTEN_HERE else ""
        # Not in the middle of a word or a URL.
        found = [what for what, one in secrets.items() if one and re.search(rf"(?<!\w){re.escape(one)}", text)]
        if found := found + ["a Hub token"] * bool(_TOKEN.search(text)):
            raise ValueError(f"{name} holds {found[0]}, so nothing was uploaded; remove it first")


def upload(
    files: dict[str, Path],
    repo_id: str,
    replaced: str,
    repo_type: str = "model",
    private: bool | None = None,
    token: Any = None,
    commit_message: str | None = None,
    **commit: Any,
) -> Any:
    """Nothing reaches a public repo unless `private` is False. `commit` is for `HfApi.create_commit`.

    Files in the repo that match the pattern `replaced` are deleted, and with them a card that was generated for them.
    """
    check_for_secrets(files, token)
    hub = HfApi(token=token)
    repo_id = hub.create_repo(repo_id, repo_type=repo_type, private=private is not False, exist_ok=True).repo_id
    if (branch := commit.get("revision")) and not branch.startswith("refs/pr/") and not commit.get("create_pr"):
        hub.create_branch(repo_id, branch=branch, repo_type=repo_type, exist_ok=True)
    repo: Any = hub.repo_info(repo_id, repo_type=repo_type, revision=branch)
    if private is not False and not repo.private:
        raise ValueError(f"{repo_id} is public; to upload there, say so with --public (in Python, private=False)")
    others = {file.rfilename for file in repo.siblings or []} - files.keys()
    stale = [name for name in sorted(others) if re.fullmatch(replaced, name)]
    if replaced and CARD_FILE in others:
        with tempfile.TemporaryDirectory() as folder:
            card = hub.hf_hub_download(repo_id, CARD_FILE, repo_type=repo_type, revision=repo.sha, local_dir=folder)
            stale += [CARD_FILE] * is_generated(Path(card))
    operations: list[Any] = [CommitOperationDelete(name) for name in stale]
    operations += [CommitOperationAdd(name, path) for name, path in files.items()]
    message = commit_message or "Upload with fake-news-detection"
    return hub.create_commit(repo_id, operations, commit_message=message, repo_type=repo_type, **commit)
