"""Marks. Each is stored at once, and becomes a verdict in the background, since that takes the encoders."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Row
from typing import Any, NamedTuple

from fake_news_memory.store.verdicts import Verdict
from modeling_shared.posts.post import MAX_TEXT_CHARACTERS
from modeling_shared.posts.values import repair_surrogates

from .actions import Actions
from .desk import Desk
from .queue_rows import has_post
from .standing import Standing, standing_verdicts

MARKS_PER_STEP = 8


class MarkedPost(NamedTuple):
    """`copied` has the ids of the verdicts of which it is a copy."""

    key: str
    text: str
    pictures: list[str]
    copied: list[str]


@dataclass
class Mark:
    """
    Args:
        accepted: the tokens of the other people's verdicts that the reviewer has seen, and means to replace. With
            None, nobody is asked.
        request: by which a repeat of this mark is known.
    """

    label: str
    note: str | None
    reviewer: str
    accepted: Collection[str] | None = None
    request: str | None = None


class Conflict(Exception):
    """Others have judged the post. Each of `verdicts` has its "token"."""

    def __init__(self, verdicts: list[dict[str, Any]]) -> None:
        self.verdicts = verdicts


class Marks:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.db = desk.db
        self.memory = desk.memory
        self.actions = Actions(desk)

    def add(self, mark: Mark, posts: Sequence[MarkedPost], queue: int | None = None, row: int | None = None) -> int:
        """Returns the action's number. A mark on a copy corrects the verdict that it is a copy of."""
        note = repair_surrogates(mark.note or "").strip() or None
        if len(note or "") > MAX_TEXT_CHARACTERS:
            raise ValueError(f"a note has at most {MAX_TEXT_CHARACTERS:,} characters")
        distinct = {post.key: post for post in posts}
        corrected = {key: self._contrary(post, mark.label) for key, post in distinct.items()}
        with self.db.transaction(writing=True):
            if repeated := self.actions.of_request(mark.request):
                return repeated
            standing = standing_verdicts(self.db, distinct)
            _ask_about_others(mark, distinct, {key: [*standing.get(key, []), *corrected[key]] for key in distinct})
            what = f"{len(posts):,} posts" if len(posts) > 1 else f"row {row}" if row else "a post"
            action = self.actions.add(mark.reviewer, f"Marked {what} {mark.label}", mark.request, queue, row)
            for key, post in distinct.items():
                corrects = [verdict.id for verdict in corrected[key]]
                stored = (
                    post.text,
                    json.dumps(post.pictures),
                    json.dumps(corrects),
                    has_post(post.text, post.pictures),
                )
                query = "INSERT INTO new_marks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
                self.db.rows(query, action, key, mark.label, note, *stored)
        self.desk.has_work.set()
        return action

    def store_some(self) -> bool:
        """Make verdicts of the oldest new marks, and say whether there were any."""
        query = """SELECT new_marks.*, reviewer, queue FROM new_marks JOIN actions ON actions.number = action
            WHERE has_post ORDER BY new_marks.number LIMIT ?"""
        with self.desk.turn:
            marks = self.db.rows(query, MARKS_PER_STEP)
            for mark in marks:
                self._store(mark)
        return bool(marks)

    def store_all(self) -> None:
        while self.store_some():
            pass

    def _store(self, mark: Row) -> None:
        pictures = [self.desk.uploads.picture(digest) for digest in json.loads(mark["pictures"])]
        own = [verdict["id"] for verdict in self.memory.verdicts_on(mark["text"], pictures)]
        linked = self.db.column("SELECT id FROM marked_verdicts WHERE marked_key = ?", mark["post_key"])
        ids = dict.fromkeys([*own, *linked, *json.loads(mark["corrects"])])
        earlier = [verdict for verdict in map(self.memory.get, ids) if verdict]
        new = Verdict.of({"text": mark["text"], "images": pictures, "label": mark["label"], "note": mark["note"]})
        while self.memory.get(new.id):  # The verdict that has its id was edited into one on another post.
            new = replace(new, id=f"{new.id}-2")
        changed = [verdict["id"] for verdict in earlier] or [new.id]
        with self.actions.recording(mark["action"], changed):
            for verdict in earlier:
                self.memory.edit(verdict["id"], _changes_to(verdict, mark["label"], mark["note"]), mark["reviewer"])
            if not earlier:
                self.memory.add([new], by=mark["reviewer"])
        with self.db.transaction(writing=True):
            for id in changed:
                query = "INSERT OR IGNORE INTO marked SELECT ?, id, post_key, ? FROM memory.verdicts WHERE id = ?"
                self.db.rows(query, mark["post_key"], mark["action"], id)
            self.db.rows("DELETE FROM new_marks WHERE number = ?", mark["number"])
            self.db.rows(_OUTDATE_ITS_GROUP, mark["queue"], mark["post_key"])

    def _contrary(self, post: MarkedPost, label: str) -> list[Standing]:
        """A caption alone says nothing of a verdict on its picture, so the post must have every one."""
        query = """SELECT id, label, note, added_by, added_at, link FROM memory.verdicts
            WHERE id IN (SELECT value FROM json_each(?)) AND label != ?
            AND (SELECT count(*) FROM memory.album_pictures WHERE album = verdicts.album) = ?"""
        return [Standing(*row) for row in self.db.rows(query, json.dumps(post.copied), label, len(post.pictures))]


# A verdict may settle the post's near-copies. Any other row is scored again when someone comes to it.
_OUTDATE_ITS_GROUP = """UPDATE queue_rows SET is_outdated = max(is_outdated, 1)
    WHERE queue = ?1 AND post_key NOT IN (SELECT post_key FROM new_marks UNION SELECT post_key FROM marked)
    AND first_of_group IN (SELECT first_of_group FROM queue_rows WHERE queue = ?1 AND post_key = ?2)"""


def marked_post(key: str, text: str, pictures: list[str], result: dict[str, Any] | None) -> MarkedPost:
    evidence = result["evidence"] if result else []
    return MarkedPost(key, text, pictures, [entry["id"] for entry in evidence if entry["relation"] == "copy"])


def _ask_about_others(mark: Mark, posts: dict[str, MarkedPost], verdicts: dict[str, list[Standing]]) -> None:
    others = {}
    for key, post in posts.items():
        for verdict in verdicts[key]:
            if verdict.reviewer != mark.reviewer:
                content = json.dumps([key, verdict.label, verdict.note, verdict.reviewer])
                token = hashlib.sha256(content.encode()).hexdigest()[:16]
                others[token] = verdict._asdict() | {"token": token, "key": key, "text": post.text}
    if mark.accepted is not None and others.keys() - set(mark.accepted):
        raise Conflict(list(others.values()))


def _changes_to(verdict: dict[str, Any], label: str, note: str | None) -> dict[str, Any]:
    """A mark that overturns a verdict must not pass for its publisher's, nor keep the reason for the opposite."""
    if verdict["label"] in (label, None):
        return {"label": label, "note": note or verdict["note"]}
    return dict.fromkeys(["title", "rating", "publisher", "link", "date"]) | {"label": label, "note": note}
