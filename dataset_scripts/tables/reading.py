"""Open any table: a file, a `datasets` folder or a Hub dataset."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from huggingface_hub import snapshot_download

from ..hub import is_repo_id
from .delimited import read_delimited
from .errors import TableError
from .json_files import read_json
from .records import Record, TableOptions
from .workbooks import read_workbook


def _read_arrow(path: Path, options: TableOptions) -> Iterator[Record]:
    from .arrow_files import read_arrow  # Late: without Arrow and `datasets`, `detect` needs 0.1 GB less.

    return read_arrow(path, options)


READERS: dict[str, Callable[[Path, TableOptions], Iterator[Record]]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".json", ".jsonl", ".ndjson", ".jsonld"], read_json),
    **dict.fromkeys([".parquet", ".arrow"], _read_arrow),
}


def locate_table(source: str | Path) -> Path:
    """The table's place on this machine. A Hub dataset is downloaded."""
    if is_repo_id(source) and _extension(Path(source)) not in READERS:
        return Path(snapshot_download(str(source), repo_type="dataset"))
    if not Path(source).exists():
        raise FileNotFoundError(f"{source} was not found")
    return Path(source)


def read_table(source: str | Path, options: TableOptions) -> Iterator[Record]:
    for split, file in table_files(locate_table(source)):
        if _extension(file) not in READERS:
            raise TableError(file, f"is not a table that can be read; those end in {', '.join(READERS)}")
        for record in READERS[_extension(file)](file, options):
            record.split = split
            record.file = file
            yield record


def table_files(path: Path) -> list[tuple[str | None, Path]]:
    """The files of a table, each after its split, if it has one."""
    return _dataset_files(path) if path.is_dir() else [(None, path)]


def is_json(path: Path) -> bool:
    return READERS.get(_extension(path)) is read_json


@lru_cache
def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _dataset_files(folder: Path) -> list[tuple[str | None, Path]]:
    """`datasets` says which file is in which split. We read them ourselves: it would turn the id "007" into 7."""
    files: list[tuple[str | None, Path]]
    if (folder / "dataset_dict.json").exists():
        names = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
        files = [(name, file) for name in names for _, file in _dataset_files(folder / name)]
    elif (folder / "state.json").exists():  # It lists the shards; an earlier save may have left others.
        shards = json.loads((folder / "state.json").read_bytes())["_data_files"]
        files = [(None, folder / shard["filename"]) for shard in shards]
    else:
        from datasets import load_dataset_builder
        from datasets.exceptions import DataFilesNotFoundError

        try:
            splits = load_dataset_builder(str(folder)).config.data_files
        except (DataFilesNotFoundError, FileNotFoundError):
            splits = {}
        files = [(str(split), Path(file)) for split, names in splits.items() for file in names]
    files = [(split, file) for split, file in files if _extension(file) in READERS]
    if not files:
        raise TableError(folder, "holds no table", edit="name a file, or a folder that `datasets` can load")
    return files
