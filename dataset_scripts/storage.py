"""Read and write the stored dataset: Parquet shards, and a card that names them."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features
from filelock import FileLock
from huggingface_hub import snapshot_download

from modeling_shared.posts.pictures import Picture
from modeling_shared.saving.atomic_files import move_file, staging_folder, write_text

from .card import is_dataset, read_card, render_card
from .corpus import SPLITS, Corpus, Row
from .hub import is_repo_id
from .schema import POST_FEATURES, TEACHER_FEATURES

# A row group stores each of its pictures once, but a reader expands it, so its expanded size is what is bounded.
GROUP_BYTES = 200 * 2**20
GROUP_ROWS = 5000
SHARD_BYTES = 500 * 2**20
SHARD_NAME = re.compile(r"[a-z]+-\d{5}-[0-9a-f]{12}\.parquet")


class DamagedShard(ValueError):
    """A file that the card names is missing or cannot be read."""


def read_dataset(source: str | Path) -> Corpus:
    """A prepared dataset, from its folder or its repo on the Hub."""
    if is_repo_id(source):
        source = snapshot_download(str(source), repo_type="dataset")
    folder = Path(source)
    about, files = read_card(folder)
    corpus = Corpus(about=about)
    for split, names in files.items():
        for name in names:
            read_shard(folder / name, split, corpus)
    return corpus


def read_shard(path: Path, split: str, corpus: Corpus) -> None:
    """Add a shard's rows to the corpus."""
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=64):
                corpus.rows += [_to_row(cells, split, corpus) for cells in batch.to_pylist()]
    except (OSError, pa.ArrowException) as error:
        raise DamagedShard(f"{path} cannot be read ({error}); prepare the dataset again") from error


def lock_dataset(folder: Path) -> FileLock:
    """The lock to hold from reading a dataset to writing it back, so that two jobs do not undo each other."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def write_dataset(corpus: Corpus, folder: Path) -> None:
    """Write the corpus in place of the folder's dataset.

    Shards are named by their content, and the card is replaced in one step: a reader sees the old data or the new.
    The new names also change the key under which `datasets` caches a folder, so it cannot serve old rows.
    """
    schema = _schema(corpus.rows)
    with staging_folder(folder) as staged:
        files = {}
        for split in SPLITS:
            if rows := corpus.split(split):
                files[split] = _write_split(rows, split, schema, staged)
        new_shards = {name for names in files.values() for name in names}
        card = render_card(corpus.about, files)
        # With no card, `load_dataset` would take whichever shards had arrived for the whole.
        if not is_dataset(folder):
            write_text(folder / "README.md", card)
        for name in new_shards:
            move_file(staged / name, folder / name)
        write_text(folder / "README.md", card)
    for shard in folder.glob("data/*.parquet"):
        if SHARD_NAME.fullmatch(shard.name) and f"data/{shard.name}" not in new_shards:
            shard.unlink()


def _to_row(cells: dict[str, Any], split: str, corpus: Corpus) -> Row:
    image = cells.pop("image")
    picture = corpus.spool(Picture.of(image["bytes"])) if image else None
    post = {name: cells.pop(name) for name in POST_FEATURES if name != "image"}
    columns = {name: _compact(value) for name, value in cells.items() if value is not None}
    return Row(**post, picture=picture, split=split, columns=columns)


def _compact(value: Any) -> Any:
    """A list of floats as an array, which takes far less memory. Any other value as it is."""
    is_vector = isinstance(value, list) and value and isinstance(value[0], float)
    return np.asarray(value, dtype=np.float32) if is_vector else value


def _schema(rows: list[Row]) -> pa.Schema:
    features = Features({**POST_FEATURES, **TEACHER_FEATURES})
    user_columns = dict.fromkeys(name for row in rows for name in row.columns if name not in features)
    for name in user_columns:
        try:
            arrow_type = pa.array([row.columns.get(name) for row in rows]).type
        except (pa.ArrowException, OverflowError) as error:
            raise ValueError(f"column {name!r} cannot be stored: {error}") from error
        features.update(Features.from_arrow_schema(pa.schema([(name, arrow_type)])))
    return features.arrow_schema


def _write_split(rows: list[Row], split: str, schema: pa.Schema, folder: Path) -> list[str]:
    """Write a split's shards, and return their names."""
    (folder / "data").mkdir(exist_ok=True)
    names: list[str] = []
    groups = _row_groups(rows, schema)
    group = next(groups, None)
    while group is not None:
        path = folder / "shard.parquet"
        with pq.ParquetWriter(
            path,
            schema,
            compression="zstd",
            use_dictionary=["image.bytes", "label", "event", "domain"],
            dictionary_pagesize_limit=2 * GROUP_BYTES,
            write_statistics=False,
        ) as writer:
            while group is not None and path.stat().st_size < SHARD_BYTES:
                writer.write_table(group)
                group = next(groups, None)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        name = f"data/{split}-{len(names):05}-{digest}.parquet"
        path.rename(folder / name)
        names.append(name)
    return names


def _row_groups(rows: list[Row], schema: pa.Schema) -> Iterator[pa.Table]:
    """The rows in order, except that the posts of a picture follow its first, so that they share its bytes."""
    rows_by_picture: dict[Picture | int, list[Row]] = {}
    for number, row in enumerate(rows):
        rows_by_picture.setdefault(row.picture or number, []).append(row)
    pending: list[dict[str, Any]] = []
    size = 0
    for posts in rows_by_picture.values():
        data = posts[0].picture.read() if posts[0].picture else b""
        image = {"bytes": data, "path": None} if data else None
        for row in posts:
            cells = {name: getattr(row, name) for name in POST_FEATURES if name != "image"}
            pending.append({**row.columns, **cells, "image": image})
            size += len(data) + len(row.text)
            if size >= GROUP_BYTES or len(pending) >= GROUP_ROWS:
                yield pa.Table.from_pylist(pending, schema)
                pending = []
                size = 0
    if pending:
        yield pa.Table.from_pylist(pending, schema)
