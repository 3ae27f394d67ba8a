"""The memory's tables, and the way to them from each earlier format."""

import hashlib
import json
import sqlite3

from ..posts import post_key

FORMAT_VERSION = 3

Claim = tuple[str, str | None, str | None]  # A text, and its fact-check's title and link.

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
# `lines` is null until a picture has been read.
_PICTURE_WORDS = """
ALTER TABLE pictures ADD lines TEXT;
ALTER TABLE pictures ADD image_text TEXT;
ALTER TABLE pictures ADD claim INTEGER REFERENCES claims;
ALTER TABLE pictures ADD is_partly_read INTEGER;
CREATE INDEX pictures_by_claim ON pictures (claim);
CREATE INDEX unread_pictures ON pictures (number) WHERE lines IS NULL
"""
# An album's key is its pictures' numbers.
_ALBUMS = """
CREATE TABLE albums (number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE);
CREATE TABLE album_pictures (
    album INTEGER NOT NULL REFERENCES albums ON DELETE CASCADE, place INTEGER NOT NULL,
    picture INTEGER NOT NULL REFERENCES pictures, PRIMARY KEY (album, place)) WITHOUT ROWID;
CREATE INDEX albums_by_picture ON album_pictures (picture)
"""
_VERDICTS = """
CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, label TEXT, text TEXT NOT NULL,
    date TEXT NOT NULL, note TEXT, link TEXT, title TEXT, rating TEXT, publisher TEXT, extra TEXT NOT NULL DEFAULT '{}',
    added_by TEXT, added_at TEXT, album INTEGER REFERENCES albums, claim INTEGER REFERENCES claims,
    post_key TEXT NOT NULL);
CREATE INDEX verdicts_by_post ON verdicts (post_key);
CREATE INDEX verdicts_by_album ON verdicts (album, label, date);
CREATE INDEX verdicts_by_claim ON verdicts (claim, label, date);
CREATE INDEX verdicts_by_both ON verdicts (claim, album, label, date)
"""
_HISTORY = """
CREATE TABLE history (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, verdict TEXT NOT NULL,
    replaced_by TEXT NOT NULL, replaced_at TEXT NOT NULL);
CREATE INDEX history_by_id ON history (id)
"""
_HISTORY_PICTURES = """
CREATE TABLE history_pictures (
    entry INTEGER NOT NULL REFERENCES history ON DELETE CASCADE, digest TEXT, thumbnail BLOB NOT NULL, lines TEXT,
    is_partly_read INTEGER);
CREATE INDEX history_pictures_by_entry ON history_pictures (entry)
"""
# A claim is a verdict's text with its fact-check's title and link, or a picture's main words. Many may share one.
# The other tables are made from it, by `ClaimIndex`. Terms are cut beforehand, and "ascii" splits them only at spaces.
_CLAIMS = """
CREATE TABLE claims (
    number INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, text TEXT NOT NULL, title TEXT, link TEXT,
    index_version INTEGER NOT NULL DEFAULT 0);
CREATE TABLE claim_vectors (
    number INTEGER PRIMARY KEY AUTOINCREMENT, vector BLOB NOT NULL, claim INTEGER NOT NULL, is_title INTEGER NOT NULL);
CREATE TABLE claim_keys (key TEXT NOT NULL, claim INTEGER NOT NULL, PRIMARY KEY (key, claim)) WITHOUT ROWID;
CREATE VIRTUAL TABLE claim_terms USING fts5 (text, title, tokenize = ascii);
CREATE TABLE term_counts (term TEXT PRIMARY KEY, claims INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX claims_by_index_version ON claims (index_version);
CREATE INDEX claim_vectors_by_claim ON claim_vectors (claim);
CREATE INDEX claim_keys_by_claim ON claim_keys (claim)
"""
# In formats 1 and 2 a verdict had one picture, whose number becomes that of its album.
_AN_ALBUM_FOR_EACH_PICTURE = """
INSERT INTO albums SELECT number, number FROM pictures;
INSERT INTO album_pictures SELECT number, 0, number FROM pictures
"""
_CURRENT = f"PRAGMA user_version = {FORMAT_VERSION}"


def create_tables(db: sqlite3.Connection) -> None:
    _run(db, _PICTURES, _CLAIMS, _PICTURE_WORDS, _ALBUMS, _VERDICTS, _HISTORY, _HISTORY_PICTURES, _CURRENT)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Within a transaction. What needs an encoder is left for the first look-up: new indexes, and pictures' words."""
    verdicts = [dict(row) for row in db.execute("SELECT * FROM verdicts")]
    _run(db, "DROP TABLE verdicts")
    if version == 1:
        _run(db, "DROP TABLE claims", _CLAIMS, _HISTORY, _HISTORY_PICTURES)
        verdicts = [_from_format_1(db, verdict) for verdict in verdicts]
    else:
        moved = """INSERT INTO history_pictures (entry, thumbnail)
            SELECT number, thumbnail FROM history WHERE thumbnail IS NOT NULL"""
        _run(db, _HISTORY_PICTURES, moved, "ALTER TABLE history DROP thumbnail")
    _run(db, _PICTURE_WORDS, _ALBUMS, _AN_ALBUM_FOR_EACH_PICTURE, _VERDICTS, _CURRENT)
    for verdict in verdicts:
        verdict["album"] = verdict.pop("picture")
        digests = db.execute("SELECT digest FROM pictures WHERE number = ?", [verdict["album"]])
        verdict["post_key"] = post_key(verdict["text"], [digest for (digest,) in digests])
        db.execute(f"INSERT INTO verdicts ({', '.join(verdict)}) VALUES (:{', :'.join(verdict)})", verdict)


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


def _from_format_1(db: sqlite3.Connection, verdict: dict) -> dict:
    kept = {name: verdict[name] for name in ("number", "id", "label", "text", "date", "note", "link", "picture")}
    return kept | {"claim": insert_claim(db, verdict["text"], None, verdict["link"])}


def _run(db: sqlite3.Connection, *scripts: str) -> None:
    """Not `executescript`, which would end the transaction."""
    for statement in ";".join(scripts).split(";"):
        db.execute(statement)
