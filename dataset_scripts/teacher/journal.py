"""Store each answer in SQLite as it arrives, so that no question is asked twice."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .questions import Answer

JOURNAL_FILE = ".teacher_answers.sqlite"
FORMAT_VERSION = 2  # Format 1 lacks the failures.


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def get(self, key: str) -> Answer | None:
        found = self.connection.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone()
        return Answer(**json.loads(found[0])) if found else None

    def put(self, key: str, answer: Answer) -> None:
        self.connection.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", [key, json.dumps(vars(answer))])

    def count_failures(self, key: str) -> int:
        return self.connection.execute("SELECT count(*) FROM failures WHERE key = ?", [key]).fetchone()[0]

    def add_failure(self, key: str) -> None:
        self.connection.execute("INSERT INTO failures VALUES (?)", [key])


@contextmanager
def open_journal(path: Path | None, create: bool = True) -> Iterator[Journal]:
    """Without `create`, a missing journal is empty and stays in memory, as one with no path does."""
    try:
        database = path if path and (create or path.exists()) else ":memory:"
        with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise ValueError(f"{path} has format {version}; upgrade fake-news-detection to open it")
            if db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
            if version < FORMAT_VERSION:
                db.execute("PRAGMA journal_mode = DELETE")  # Not format 1's WAL, which network disks lack.
                db.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL)")
                db.execute("CREATE TABLE IF NOT EXISTS failures (key TEXT NOT NULL)")
                db.execute("CREATE INDEX IF NOT EXISTS failures_by_key ON failures (key)")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield Journal(db)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise OSError(f"{path} cannot be used: {error}. Without it, its questions are asked again") from error
