"""What reviewers have done to the verdicts, so that each step can be seen and undone."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fake_news_memory.store.verdict_store import now
from fake_news_memory.store.verdicts import FIELDS

from .desk import Desk

SHOWN_ACTIONS = 100


class Actions:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.db = desk.db
        self.memory = desk.memory

    def add(
        self, reviewer: str, summary: str, request: str | None = None, queue: int | None = None, row: int | None = None
    ) -> int:
        query = "INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, ?, ?, 0) RETURNING number"
        return self.db.column(query, request, reviewer, now(), summary, queue, row)[0]

    def of_request(self, request: str | None) -> int | None:
        """A page sends a request again when it got no answer."""
        return next(iter(self.db.column("SELECT number FROM actions WHERE request = ?", request)), None)

    def latest(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self.db.rows("SELECT * FROM actions ORDER BY number DESC LIMIT ?", SHOWN_ACTIONS)]

    def last_of(self, reviewer: str) -> int:
        query = "SELECT max(number) FROM actions WHERE reviewer = ? AND NOT is_undone"
        if number := self.db.column(query, reviewer)[0]:
            return number
        raise ValueError("you have nothing to undo")

    @contextmanager
    def recording(self, action: int, ids: Iterable[str]) -> Iterator[None]:
        """Within the desk's turn, record what the block does to these verdicts."""
        before = {id: (self._digest(id), len(self.memory.history(id))) for id in ids}
        try:
            yield
        finally:
            changed = [
                (action, id, place if digest else None, self._digest(id))
                for id, (digest, place) in before.items()
                if (digest, place) != (self._digest(id), len(self.memory.history(id)))
            ]
            with self.db.transaction(writing=True):
                self.db.connection.executemany("INSERT INTO effects VALUES (?, ?, ?, ?)", changed)

    def undo(self, action: int, reviewer: str) -> dict[str, Any]:
        """Put the verdicts back as they were, unless one has been changed since. Returns the action."""
        with self.desk.turn:
            found = self.db.rows("SELECT * FROM actions WHERE number = ? AND NOT is_undone", action)
            if not found:
                raise ValueError("this has been undone already")
            effects = self.db.rows("SELECT * FROM effects WHERE action = ? ORDER BY rowid", action)
            after = {effect["id"]: effect["after"] for effect in effects}
            before = {effect["id"]: effect["before"] for effect in reversed(effects)}
            if any(self._digest(id) != digest or self._is_erased(id, before[id]) for id, digest in after.items()):
                raise ValueError("a verdict of this step has been changed since; edit it under Verdicts")
            for id, place in before.items():
                if place is not None:
                    self.memory.restore(id, place, reviewer)
                elif after[id]:
                    self.memory.withdraw(id, reviewer)
            with self.db.transaction(writing=True):
                self.db.rows("DELETE FROM new_marks WHERE action = ?", action)
                self.db.rows("DELETE FROM marked WHERE action = ?", action)
                self.db.rows("UPDATE actions SET is_undone = 1 WHERE number = ?", action)
        return dict(found[0])

    def _is_erased(self, id: str, place: int | None) -> bool:
        return place is not None and place >= len(self.memory.history(id))

    def _digest(self, id: str) -> str | None:
        verdict = self.memory.get(id)
        if verdict is None:
            return None
        return hashlib.sha256(json.dumps([verdict[name] for name in FIELDS]).encode()).hexdigest()[:16]
