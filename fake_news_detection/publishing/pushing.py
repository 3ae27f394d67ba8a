"""What `fake-news push` uploads. Other files in the folder never leave the machine."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from dataset_scripts.card import is_dataset, read_card
from dataset_scripts.storage import SHARD_NAME, lock_dataset
from modeling_shared.saving.checkpoint_files import CARD_FILE, files_in, is_generated
from modeling_shared.saving.uploading import CHECKPOINT_FILES, check_for_secrets, upload

from ..checkpoints import load_model, locate, read_metrics
from .saving import save_checkpoint

logger = logging.getLogger(__name__)


class Release(NamedTuple):
    repo_type: str
    files: dict[str, Path]
    replaced: str  # A pattern for the files of an earlier release.
    contents: str  # What they tell of the user's posts.


def push(source: str, repo_id: str, public: bool = False, dry_run: bool = False) -> str | None:
    """Upload a checkpoint or a prepared dataset in one commit. Returns the commit's address, or None for a dry run."""
    open_release = _dataset(Path(source)) if is_dataset(Path(source)) else _checkpoint(source, repo_id)
    with open_release as release:
        check_for_secrets(release.files)
        logger.info("To the %s %s repo %s:", "PUBLIC" if public else "private", release.repo_type, repo_id)
        for name, path in release.files.items():
            logger.info("%12s bytes  %s", f"{path.stat().st_size:,}", name)
        logger.warning(release.contents)
        if dry_run:
            return None
        commit = upload(release.files, repo_id, release.replaced, release.repo_type, private=not public)
        return commit.commit_url


@contextmanager
def _dataset(folder: Path) -> Iterator[Release]:
    with lock_dataset(folder):
        files_by_split = read_card(folder)[1]
        shards = {name: folder / name for names in files_by_split.values() for name in names}
        for name, path in shards.items():
            if not path.resolve().is_relative_to(folder.resolve()):
                raise ValueError(f"the card names {name}, which is outside {folder}")
        rows = sum(pq.read_metadata(path).num_rows for path in shards.values())
        contents = (
            f"It holds the ids, texts, pictures and labels of {rows:,} posts, with any teacher's or kept columns."
        )
        yield Release("dataset", {CARD_FILE: folder / CARD_FILE, **shards}, f"data/{SHARD_NAME.pattern}", contents)


@contextmanager
def _checkpoint(source: str, repo_id: str) -> Iterator[Release]:
    """A checkpoint's files, loaded and saved afresh so that they are known to be whole."""
    folder = Path(locate(source))
    if not folder.is_dir():
        raise FileNotFoundError(f"{source} is neither a checkpoint's folder nor a prepared dataset")
    model = load_model(source)
    card = folder / CARD_FILE
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, repo_id.rpartition("/")[2])
        save_checkpoint(model, staged, read_metrics(source))
        files = files_in(staged)
        if card.exists() and not is_generated(card):
            files[card.name] = card
        yield Release("model", files, CHECKPOINT_FILES, model.describe_contents())
