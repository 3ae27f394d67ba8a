"""The verdicts on disk: one SQLite file. A picture or a text that many verdicts share is stored once."""

import datetime
import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from modeling_shared.posts.post import Post, clean_text
from modeling_shared.posts.post_error import PostError
from modeling_shared.saving.atomic_files import atomic_file

from .verdicts import FIELDS, Verdict

FILE_NAME = "verdicts.sqlite"
FORMAT_VERSION = 1
WAIT_SECONDS = 120
PAGE = 256

# AUTOINCREMENT never reuses a number, so an index in another process can tell what is new, and what has gone.
# Large values have tables of their own, so that reading every vector is quick.
_SCHEMA = """
CREATE TABLE pictures (number INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, thumbnail BLOB NOT NULL);
CREATE TABLE regions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, vector BLOB NOT NULL,
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE, box TEXT NOT NULL);
CREATE TABLE corners (region INTEGER PRIMARY KEY REFERENCES regions ON DELETE CASCADE, corners BLOB NOT NULL);
CREATE TABLE claims (
    number INTEGER PRIMARY KEY AUTOINCREMENT, vector BLOB NOT NULL, digest TEXT NOT NULL UNIQUE, text TEXT NOT NULL);
CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, label TEXT NOT NULL, text TEXT NOT NULL,
    date TEXT NOT NULL, note TEXT, link TEXT, picture INTEGER REFERENCES pictures, claim INTEGER REFERENCES claims);
CREATE INDEX regions_by_picture ON regions (picture);
CREATE INDEX verdicts_by_picture ON verdicts (picture, label, date);
CREATE INDEX verdicts_by_claim ON verdicts (claim, label, date);
CREATE INDEX verdicts_by_both ON verdicts (claim, picture, label, date)
"""
_WITH_THUMBNAIL = "SELECT verdicts.*, thumbnail FROM verdicts LEFT JOIN pictures ON picture = pictures.number"


class StoredPicture(NamedTuple):
    thumbnail: bytes
    regions: list[tuple[bytes, str, bytes]]  # vector, box, corners


class VerdictStore:
    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.file = Path(folder).resolve() / FILE_NAME
        is_empty_folder = self.file.parent.is_dir() and not any(self.file.parent.iterdir())
        if not (create or is_empty_folder or self.file.is_file()):
            raise FileNotFoundError(f"{folder} is not a memory; start one with `fake-news memory add`")
        if not self.file.exists():
            self._create()
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(self.file, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            # A rollback journal, not WAL: what is removed then lingers in no other file.
            self._db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        self._check_whole()
        if self._version() > FORMAT_VERSION:
            raise ValueError(
                f"the memory {folder} has format {self._version()}; upgrade fake-news-detection to open it"
            )

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        """What is read in this block is of one moment, and what is written is kept whole or not at all."""
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._db.execute(query, values).fetchall()

    def __len__(self) -> int:
        return self.rows("SELECT count(*) FROM verdicts")[0][0]

    def state(self) -> tuple[Any, ...]:
        """Differs whenever the verdicts do."""
        return self.file, *self.rows("SELECT count(*), max(number) FROM verdicts")[0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Oldest first, a page at a time, so that a slow reader holds up no writer."""
        last = 0
        while page := self.rows(f"{_WITH_THUMBNAIL} WHERE verdicts.number > ? ORDER BY 1 LIMIT {PAGE}", last):
            yield from map(_public, page)
            last = page[-1]["number"]

    def get(self, id: str) -> dict[str, Any] | None:
        return next(map(_public, self.rows(f"{_WITH_THUMBNAIL} WHERE id = ?", id)), None)

    def verdicts_on(self, post: Post) -> list[dict[str, Any]]:
        """Those with exactly its text and its picture."""
        digests = post.key("text"), post.key("image")
        numbers = [self.number_of(table, one) for table, one in zip(("claims", "pictures"), digests, strict=True)]
        if any(digest and number is None for digest, number in zip(digests, numbers, strict=True)):
            return []
        return [*map(_public, self.rows(f"{_WITH_THUMBNAIL} WHERE claim IS ? AND picture IS ?", *numbers))]

    def number_of(self, table: str, digest: str) -> int | None:
        """Of a row of "pictures" or "claims"."""
        return next((row[0] for row in self.rows(f"SELECT number FROM {table} WHERE digest = ?", digest)), None)

    def effect_of(self, verdict: Verdict, replace: bool = False) -> str:
        """What storing it does: "added", "replaced" or "unchanged". Moving an id needs `replace`."""
        earlier = self.get(verdict.id)
        if earlier is None:
            return "added"
        if self._is_about(earlier, verdict.post):
            is_same = self._fields_to_store(verdict, replace) == {name: earlier[name] for name in FIELDS}
            return "unchanged" if is_same else "replaced"
        if not replace:
            raise PostError(
                f"the id {verdict.id!r} has a verdict on another post; give this one its own, "
                "or move the id with --replace (in Python, replace=True)"
            )
        return "replaced"

    def write(
        self,
        verdicts: Sequence[Verdict],
        pictures: Mapping[str, StoredPicture],
        claims: Mapping[str, bytes],
        replace: bool = False,
    ) -> None:
        """Within a transaction, store verdicts, with the descriptors that the store lacks."""
        replaced = []
        for verdict in verdicts:
            if self.effect_of(verdict, replace) == "unchanged":
                continue
            fields = self._fields_to_store(verdict, replace)
            picture, claim = self._store_picture(verdict, pictures), self._store_claim(verdict, claims)
            replaced += self._delete(verdict.id)
            values = [*fields.values(), picture, claim]
            self._db.execute(f"INSERT INTO verdicts VALUES (NULL{', ?' * len(values)})", values)
        self._drop_unused(replaced)

    def remove(self, ids: Iterable[str]) -> None:
        with self.transaction(writing=True):
            removed = {id: self._delete(id) for id in dict.fromkeys(ids)}
            if unknown := [id for id, rows in removed.items() if not rows]:
                raise ValueError(f"no verdict has the id {', '.join(map(repr, unknown))}; nothing was removed")
            self._drop_unused(row for rows in removed.values() for row in rows)

    def _create(self) -> None:
        """The file appears whole, so an empty one is known to be damaged."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_name(".lock")), self._explained():
            if not self.file.exists():  # Another process may have come first.
                with atomic_file(self.file) as staged, closing(sqlite3.connect(staged)) as db:
                    db.executescript(f"BEGIN; {_SCHEMA}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT")

    def _check_whole(self) -> None:
        """SQLite takes an empty file for a new database, and reads zeros past the end of one that was cut short."""
        with self.transaction():
            size = self.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
            if not self._version() or self.file.stat().st_size < size:
                raise OSError(f"cannot use the memory {self.file}: it is empty or cut short; restore it from a backup")

    def _is_about(self, stored: dict[str, Any], post: Post) -> bool:
        """Whether a stored verdict is on this post. An export has the picture's thumbnail in its place."""
        rows = self.rows(
            "SELECT digest FROM pictures, verdicts WHERE picture = pictures.number AND id = ?", stored["id"]
        )
        digests = [rows[0][0], hashlib.sha256(stored["thumbnail"]).hexdigest()] if rows else [""]
        return clean_text(stored["text"]) == post.text and post.key("image") in digests

    def _fields_to_store(self, verdict: Verdict, replace: bool) -> dict[str, Any]:
        """A verdict that repeats an earlier one keeps the date, note and link that it does not give itself."""
        fields = {name: getattr(verdict, name) for name in FIELDS}
        earlier = self.get(verdict.id)
        if earlier and earlier["label"] == verdict.label and self._is_about(earlier, verdict.post):
            for name in ["date"] if replace else ["date", "note", "link"]:
                fields[name] = fields[name] or earlier[name]
        fields["date"] = fields["date"] or datetime.date.today().isoformat()
        return fields

    def _store_picture(self, verdict: Verdict, pictures: Mapping[str, StoredPicture]) -> int | None:
        digest = verdict.post.key("image")
        number = self.number_of("pictures", digest)
        if digest and number is None:
            thumbnail, regions = pictures[digest]
            number = self._db.execute("INSERT INTO pictures VALUES (NULL, ?, ?)", (digest, thumbnail)).lastrowid
            for vector, box, corners in regions:
                self._db.execute("INSERT INTO regions VALUES (NULL, ?, ?, ?)", (vector, number, box))
                self._db.execute("INSERT INTO corners VALUES (last_insert_rowid(), ?)", (corners,))
        return number

    def _store_claim(self, verdict: Verdict, claims: Mapping[str, bytes]) -> int | None:
        digest = verdict.post.key("text")
        number = self.number_of("claims", digest)
        if digest and number is None:
            values = (claims[digest], digest, verdict.post.text)
            number = self._db.execute("INSERT INTO claims VALUES (NULL, ?, ?, ?)", values).lastrowid
        return number

    def _delete(self, id: str) -> list[sqlite3.Row]:
        rows = self.rows("SELECT picture, claim FROM verdicts WHERE id = ?", id)
        self._db.execute("DELETE FROM verdicts WHERE id = ?", (id,))
        return rows

    def _drop_unused(self, deleted: Iterable[sqlite3.Row]) -> None:
        for row in deleted:
            for name in ("picture", "claim"):
                unused = f"NOT EXISTS (SELECT 1 FROM verdicts WHERE {name} = {name}s.number)"
                self._db.execute(f"DELETE FROM {name}s WHERE number = ? AND {unused}", (row[name],))

    def _version(self) -> int:
        return self.rows("PRAGMA user_version")[0][0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise OSError(f"cannot use the memory {self.file}: {error}") from error


def _public(row: sqlite3.Row) -> dict[str, Any]:
    return {name: row[name] for name in (*FIELDS, "thumbnail")}
