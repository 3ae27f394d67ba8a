"""A memory's SQLite file: opened only if it is whole, and shared by threads and processes."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from os import PathLike
from pathlib import Path

from filelock import FileLock

from modeling_shared.saving.atomic_files import atomic_file

from .schema import FORMAT_VERSION, create_tables, migrate

FILE_NAME = "verdicts.sqlite"
WAIT_SECONDS = 120
CACHE_KIBIBYTES = 65_536


def is_memory(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


class Database:
    """That of the verdicts. A subclass names another file and schema."""

    file_name = FILE_NAME
    format_version = FORMAT_VERSION
    create_tables = staticmethod(create_tables)

    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.file = Path(folder).resolve() / self.file_name
        is_empty_folder = self.file.parent.is_dir() and not any(self.file.parent.iterdir())
        if not (create or is_empty_folder or self.file.is_file()):
            raise FileNotFoundError(f"{folder} is not a memory; start one with `fake-news memory add`")
        with self._explained():
            if not self.file.exists():
                self._create()
            self._connect()
        self._check_whole()
        self._bring_up_to_date()

    def _connect(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()
        self.connection = sqlite3.connect(
            self.file.as_uri(), WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        self.connection.row_factory = sqlite3.Row
        # A rollback journal, not WAL: what is removed then lingers in no other file.
        self.connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        self.connection.execute(f"PRAGMA cache_size = -{CACHE_KIBIBYTES}")

    def _own_lock(self) -> AbstractContextManager[bool]:
        if self._process != os.getpid():  # SQLite's locks do not cross a fork, so a connection must not.
            self._connect()
        return self._lock

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        """What is read in this block is of one moment, and what is written is kept whole or not at all."""
        with self._own_lock(), self._explained(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._own_lock(), self._explained():
            return self.connection.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list:
        """The first value of each row."""
        return [row[0] for row in self.rows(query, *values)]

    def revision(self) -> tuple[int, int]:
        """Changes with every write, by this connection or another."""
        return self.column("PRAGMA data_version")[0], self.connection.total_changes

    def _create(self) -> None:
        """The file appears whole, so an empty one is known to be damaged."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_name(".lock")):
            if not self.file.exists():  # Another process may have come first.
                with atomic_file(self.file) as staged, closing(sqlite3.connect(staged)) as db, db:
                    db.execute("BEGIN")
                    self.create_tables(db)

    def _check_whole(self) -> None:
        """SQLite takes an empty file for a new database, and reads zeros past the end of one that was cut short."""
        with self.transaction():
            (size,) = self.column("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            if not self._version() or self.file.stat().st_size < size:
                raise OSError(f"cannot use the memory {self.file}: it is empty or cut short; restore it from a backup")

    def _bring_up_to_date(self) -> None:
        if self._version() > self.format_version:
            raise ValueError(
                f"the memory {self.file} has format {self._version()}; upgrade fake-news-detection to open it"
            )
        if self._version() < self.format_version:
            with self.transaction(writing=True):
                if self._version() < self.format_version:  # Another process may have come first.
                    migrate(self.connection, self._version())

    def _version(self) -> int:
        return self.column("PRAGMA user_version")[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise OSError(f"cannot use the memory {self.file}: {error}") from error
