"""Put a folder on the Hub as one commit, so that no revision is ever half of it."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token

# What an earlier upload of ours may have left, and would be wrong beside the new files.
_OURS = re.compile(
    r"(encoders|adapters)/.+|model[\w.-]*\.safetensors(\.index\.json)?|metrics\.json"
    r"|data/[a-z]+-\d{5}-[0-9a-f]{12}\.parquet"
)
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")
_WRITTEN_HERE = ("README.md", "metrics.json", "config.json", "processor_config.json", "adapter_config.json")


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths in the repo."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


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
    repo_type: str = "model",
    private: bool | None = None,
    token: Any = None,
    commit_message: str | None = None,
    **commit: Any,
) -> Any:
    """Nothing reaches a public repo unless `private` is False. `commit` is for `HfApi.create_commit`."""
    check_for_secrets(files, token)
    hub = HfApi(token=token)
    repo_id = hub.create_repo(repo_id, repo_type=repo_type, private=private is not False, exist_ok=True).repo_id
    if (branch := commit.get("revision")) and not branch.startswith("refs/pr/") and not commit.get("create_pr"):
        hub.create_branch(repo_id, branch=branch, repo_type=repo_type, exist_ok=True)
    repo: Any = hub.repo_info(repo_id, repo_type=repo_type, revision=branch)
    if private is not False and not repo.private:
        raise ValueError(f"{repo_id} is public; to upload there, say so with --public (in Python, private=False)")
    there = [file.rfilename for file in repo.siblings or []]
    operations: list[Any] = [
        CommitOperationDelete(name) for name in there if _OURS.fullmatch(name) and name not in files
    ]
    operations += [CommitOperationAdd(name, path) for name, path in files.items()]
    message = commit_message or "Upload with fake-news-detection"
    return hub.create_commit(repo_id, operations, commit_message=message, repo_type=repo_type, **commit)
