"""The memory's tables, and the way to them from each earlier format."""

import hashlib
import json
import sqlite3

FORMAT_VERSION = 2

# AUTOINCREMENT never reuses a number, so an index in another process can tell what is new, and what has gone.
# Large values have tables of their own, so that reading every vector is quick.
_PICTURES = """
CREATE TABLE pictures (number INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, thumbnail BLOB NOT NULL);
CREATE TABLE regions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, vector BLOB NOT NULL,
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE, box TEXT NOT NULL);
CREATE TABLE corners (region INTEGER PRIMARY KEY REFERENCES regions ON DELETE CASCADE, corners BLOB NOT NULL);
CREATE INDEX regions_by_picture ON regions (picture)
"""
# A claim is a verdict's text with its fact-check's title and link. Many verdicts may share one.
_VERDICTS = """
CREATE TABLE claims (
    number INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, text TEXT NOT NULL, title TEXT, link TEXT,
    index_version INTEGER NOT NULL DEFAULT 0);
CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, label TEXT, text TEXT NOT NULL,
    date TEXT NOT NULL, note TEXT, link TEXT, title TEXT, rating TEXT, publisher TEXT, extra TEXT NOT NULL DEFAULT '{}',
    added_by TEXT, added_at TEXT, picture INTEGER REFERENCES pictures, claim INTEGER REFERENCES claims);
CREATE TABLE history (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, verdict TEXT NOT NULL, thumbnail BLOB,
    replaced_by TEXT NOT NULL, replaced_at TEXT NOT NULL);
CREATE INDEX claims_by_index_version ON claims (index_version);
CREATE INDEX verdicts_by_picture ON verdicts (picture, label, date);
CREATE INDEX verdicts_by_claim ON verdicts (claim, label, date);
CREATE INDEX verdicts_by_both ON verdicts (claim, picture, label, date);
CREATE INDEX history_by_id ON history (id)
"""
# Made from the claims, by `ClaimIndex`. The terms are cut beforehand, and "ascii" splits them only at their spaces.
_CLAIM_INDEX = """
CREATE TABLE claim_vectors (
    number INTEGER PRIMARY KEY AUTOINCREMENT, vector BLOB NOT NULL, claim INTEGER NOT NULL, is_title INTEGER NOT NULL);
CREATE TABLE claim_keys (key TEXT NOT NULL, claim INTEGER NOT NULL, PRIMARY KEY (key, claim)) WITHOUT ROWID;
CREATE VIRTUAL TABLE claim_terms USING fts5 (text, title, tokenize = ascii);
CREATE TABLE term_counts (term TEXT PRIMARY KEY, claims INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX claim_vectors_by_claim ON claim_vectors (claim);
CREATE INDEX claim_keys_by_claim ON claim_keys (claim)
"""


def create_tables(db: sqlite3.Connection) -> None:
    _run(db, _PICTURES, _VERDICTS, _CLAIM_INDEX, f"PRAGMA user_version = {FORMAT_VERSION}")


def migrate_from_1(db: sqlite3.Connection) -> None:
    """Within a transaction. The pictures stay as they are, and the texts are left to be indexed anew."""
    verdicts = db.execute("SELECT number, id, label, text, date, note, link, picture FROM verdicts").fetchall()
    _run(db, "DROP TABLE verdicts; DROP TABLE claims", _VERDICTS, _CLAIM_INDEX, "PRAGMA user_version = 2")
    for verdict in verdicts:
        db.execute(
            "INSERT INTO verdicts (number, id, label, text, date, note, link, picture, claim) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*verdict, insert_claim(db, verdict["text"], None, verdict["link"])],
        )


def claim_digest(text: str, title: str | None, link: str | None) -> str:
    return hashlib.sha256(json.dumps([text, title, link]).encode()).hexdigest()


def insert_claim(db: sqlite3.Connection, text: str, title: str | None, link: str | None) -> int | None:
    """The number of this claim's row, which is made if there is none. A verdict with only a picture has no claim."""
    if not (text or title or link):
        return None
    digest = claim_digest(text, title, link)
    db.execute(
        "INSERT OR IGNORE INTO claims (digest, text, title, link) VALUES (?, ?, ?, ?)", [digest, text, title, link]
    )
    return db.execute("SELECT number FROM claims WHERE digest = ?", [digest]).fetchone()[0]


def _run(db: sqlite3.Connection, *scripts: str) -> None:
    """Not `executescript`, which would end the transaction."""
    for statement in ";".join(scripts).split(";"):
        db.execute(statement)
