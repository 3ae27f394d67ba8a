"""Put a folder on the Hub as one commit, so that no revision is ever half of it."""

import re
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, ModelCardData, get_token
from transformers.utils.hub import create_and_tag_model_card

from .checkpoint_files import CARD_FILE, GENERATED, METRICS_FILE, is_generated
from .endpoint import endpoint_files

# What an earlier upload of a checkpoint may have left, and would be wrong beside the new files.
CHECKPOINT_FILES = r"(encoders|adapters)/.+|model[\w.-]*\.safetensors(\.index\.json)?|metrics\.json"
_WRITTEN_HERE = (CARD_FILE, METRICS_FILE, "config.json", "processor_config.json", "adapter_config.json")


def write_tagged_card(folder: Path, repo_id: str, tags: list[str], token: str | bool | None) -> None:
    card = create_and_tag_model_card(repo_id, tags, token=token)
    if GENERATED in card.text:  # Its scores are of the weights that these replace.
        card = ModelCard.from_template(ModelCardData(tags=tags, library_name="transformers"))
    card.save(folder / CARD_FILE)


def check_for_secrets(files: dict[str, Path], token: str | bool | None = None) -> None:
    secrets = {"a Hub token": r"\bhf_[A-Za-z0-9]{30,}"}
    if own_token := token if isinstance(token, str) else get_token():
        secrets = {"your Hub token": rf"(?<!\w){re.escape(own_token)}"} | secrets
    for what, folder in {"your home folder's path": Path.home(), "this folder's path": Path.cwd()}.items():
        if folder != folder.parent:
            secrets[what] = rf"(?<!\w){re.escape(folder.as_posix())}/"  # Not in the middle of a word or a URL.
    for name, path in files.items():
        text = path.read_text(encoding="utf-8", errors="replace") if Path(name).name in _WRITTEN_HERE else ""
        for what, pattern in secrets.items():
            if re.search(pattern, text):
                raise ValueError(f"{name} holds {what}, so nothing was uploaded; remove it first")


def upload(
    files: dict[str, Path],
    repo_id: str,
    replaced: str,
    repo_type: str = "model",
    private: bool | None = None,
    token: str | bool | None = None,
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
            if is_generated(Path(card)):
                stale.append(CARD_FILE)
    operations: list[Any] = [CommitOperationDelete(name) for name in stale]
    operations += [CommitOperationAdd(name, path) for name, path in files.items()]
    if "config.json" in files:  # A repo's own are kept.
        missing = {name: text for name, text in endpoint_files().items() if name not in others}
        operations += [CommitOperationAdd(name, text.encode()) for name, text in missing.items()]
    message = commit_message or "Upload with fake-news-detection"
    return hub.create_commit(repo_id, operations, commit_message=message, repo_type=repo_type, **commit)
