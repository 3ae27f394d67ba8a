"""The verdicts on disk: one SQLite file. A picture or a text that many verdicts share is stored once."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from .posts import Post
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
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(self.file, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            # A rollback journal, not WAL: what is removed then lingers in no other file.
            self._db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        if not self._version():
            with self.transaction(writing=True):
                if not self._version():  # Another process may have come first.
                    for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT_VERSION}"]:
                        self._db.execute(statement)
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

    def write(
        self, verdicts: Sequence[Verdict], pictures: Mapping[str, StoredPicture], claims: Mapping[str, bytes]
    ) -> None:
        """Within a transaction, store verdicts, with the descriptors that the store lacks."""
        replaced = []
        for verdict in verdicts:
            picture, claim = self._store_picture(verdict, pictures), self._store_claim(verdict, claims)
            replaced += self._delete(verdict.id)
            values = [*(getattr(verdict, name) for name in FIELDS), picture, claim]
            self._db.execute(f"INSERT INTO verdicts VALUES (NULL{', ?' * len(values)})", values)
        self._drop_unused(replaced)

    def remove(self, ids: Iterable[str]) -> None:
        with self.transaction(writing=True):
            removed = {id: self._delete(id) for id in dict.fromkeys(ids)}
            if unknown := [id for id, rows in removed.items() if not rows]:
                raise ValueError(f"no verdict has the id {', '.join(map(repr, unknown))}; nothing was removed")
            self._drop_unused(row for rows in removed.values() for row in rows)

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
