"""The app's own SQLite file, in the memory's folder. It reads the verdicts' file as `memory`, and never writes it."""

import sqlite3

from fake_news_memory.store.database import Database

FOLDER = "review"
FORMAT_VERSION = 1

# A row's `cells` are its table's own, and `pictures` their digests. `risk` orders the queue, so only ranking sets it.
# `settled_by` is the number of the verdict that made its result sure; any change to a verdict gives it a new number.
_QUEUES = """
CREATE TABLE queues (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, added_by TEXT, added_at TEXT, columns TEXT);
CREATE TABLE queue_rows (
    queue INTEGER NOT NULL REFERENCES queues ON DELETE CASCADE, row INTEGER NOT NULL, first_of_group INTEGER NOT NULL,
    post_key TEXT NOT NULL, is_unranked INTEGER NOT NULL DEFAULT 1, is_outdated INTEGER NOT NULL DEFAULT 0, risk REAL,
    settled_by INTEGER, lean TEXT, memory_state TEXT, problem TEXT, text TEXT NOT NULL, pictures TEXT NOT NULL,
    cells TEXT NOT NULL, result TEXT, PRIMARY KEY (queue, row));
CREATE INDEX unranked_rows ON queue_rows (queue DESC, pictures) WHERE is_unranked;
CREATE INDEX outdated_rows ON queue_rows (is_outdated) WHERE is_outdated;
CREATE INDEX rows_by_group ON queue_rows (queue, first_of_group);
CREATE TABLE places (
    queue INTEGER NOT NULL REFERENCES queues ON DELETE CASCADE, reviewer TEXT NOT NULL, place TEXT NOT NULL,
    PRIMARY KEY (queue, reviewer))
"""
# A mark waits in `new_marks` until it is a verdict. `marked` then says which, since it may have corrected another's.
# An effect is a verdict that an action changed: where the history has it from before, and a digest of it after.
_MARKS = """
CREATE TABLE actions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT UNIQUE, reviewer TEXT NOT NULL, at TEXT NOT NULL,
    summary TEXT NOT NULL, queue INTEGER, row INTEGER, is_undone INTEGER NOT NULL DEFAULT 0);
CREATE TABLE effects (action INTEGER NOT NULL REFERENCES actions, id TEXT NOT NULL, before INTEGER, after TEXT);
CREATE TABLE new_marks (
    number INTEGER PRIMARY KEY AUTOINCREMENT, action INTEGER NOT NULL REFERENCES actions, post_key TEXT NOT NULL,
    label TEXT NOT NULL, note TEXT, text TEXT NOT NULL, pictures TEXT NOT NULL, corrects TEXT NOT NULL,
    has_post INTEGER NOT NULL);
CREATE TABLE marked (
    post_key TEXT NOT NULL, id TEXT NOT NULL, verdict_key TEXT NOT NULL, action INTEGER NOT NULL,
    PRIMARY KEY (post_key, id, verdict_key));
CREATE INDEX effects_by_action ON effects (action);
CREATE INDEX new_marks_by_post ON new_marks (post_key);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""
# A verdict whose post has been edited since is no longer that of the mark.
_MARKED_VERDICTS = """CREATE TEMP VIEW marked_verdicts AS SELECT marked.post_key AS marked_key, verdicts.*
    FROM marked JOIN memory.verdicts ON verdicts.id = marked.id AND verdicts.post_key = verdict_key"""


def _create_tables(db: sqlite3.Connection) -> None:
    for statement in f"{_QUEUES}; {_MARKS}; PRAGMA user_version = {FORMAT_VERSION}".split(";"):
        db.execute(statement)


class ReviewDatabase(Database):
    file_name = "queues.sqlite"
    format_version = FORMAT_VERSION
    create_tables = staticmethod(_create_tables)

    def __init__(self, verdicts: Database) -> None:
        super().__init__(verdicts.file.parent / FOLDER)
        self.folder = self.file.parent
        self.rows("ATTACH ? AS memory", f"{verdicts.file.as_uri()}?mode=ro")
        self.rows(_MARKED_VERDICTS)

    def setting(self, name: str) -> str | None:
        return next(iter(self.column("SELECT value FROM settings WHERE name = ?", name)), None)

    def set(self, name: str, value: str) -> None:
        self.rows("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)
