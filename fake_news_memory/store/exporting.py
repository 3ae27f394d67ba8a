"""A memory's verdicts as a table."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dataset_scripts.tables.writing import json_line, write_table
from modeling_shared.saving.atomic_files import move_file, staging_folder

from .verdict_store import VerdictStore
from .verdicts import FIELDS

# In the memory's folder: a digest of each export, by which it is told from the user's own tables.
EXPORTS_FILE = "exports.txt"


def export_verdicts(store: VerdictStore, path: Path, overwrite: bool = False) -> None:
    """A table that `read_verdicts` takes back, with the thumbnails in a folder beside it."""
    exports_file = store.db.file.with_name(EXPORTS_FILE)
    exports = exports_file.read_text().split() if exports_file.exists() else []
    if path.exists() and path.stat().st_size and _digest(path) not in exports and not overwrite:
        raise ValueError(f"{path} exists, and is not an export as we wrote it; name another file, or pass --overwrite")

    def rows(staged: Path) -> Iterator[dict[str, Any]]:
        for verdict in store:
            names = []
            for thumbnail in verdict["thumbnails"]:
                name = f"{path.stem}_pictures/{hashlib.sha256(thumbnail).hexdigest()[:24]}.jpg"
                names.append(name)
                if not (path.parent / name).exists():
                    (staged / "thumbnail").write_bytes(thumbnail)
                    move_file(staged / "thumbnail", path.parent / name)
            row = {name: verdict[name] for name in (*FIELDS, "added_by", "added_at")}
            row["extra"] = json_line(row["extra"]) if row["extra"] else None  # A table has no nested cells.
            yield row | {"image": "|".join(names) or None}

    with staging_folder(path.parent) as staged:
        write_table(rows(staged), path)
    with exports_file.open("a") as file:
        print(_digest(path), file=file)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
