"""The memory's verdicts, as the app lists and changes them."""

from typing import Any

from dataset_scripts.tables.table_posts import PostTable
from fake_news_memory.importing import VERDICTS_PER_COMMIT
from fake_news_memory.store.ratings import label_of_rating
from fake_news_memory.store.tables import read_verdicts
from fake_news_memory.store.verdict_store import StoredVerdict
from fake_news_memory.store.verdicts import Verdict
from modeling_shared.encoders.feature_store import in_steps
from modeling_shared.posts.labels import LabelReader

from .actions import Actions
from .desk import Desk
from .tables import without_flags

PAGE = 30
SIMILAR = 5
EDITED_FIELDS = ("label", "text", "title", "rating", "publisher", "link", "date", "note")
_CONTAINING = """SELECT id FROM verdicts WHERE instr(lower(printf('%s %s %s %s %s %s %s %s',
    id, text, title, note, link, rating, publisher, added_by)), lower(?1)) OR album IN (
    SELECT album FROM album_pictures JOIN pictures ON pictures.number = picture
    WHERE instr(lower(image_text), lower(?1))) ORDER BY number DESC LIMIT ?2 OFFSET ?3"""


class Archive:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.memory = desk.memory
        self.actions = Actions(desk)

    def search(self, words: str, start: int) -> dict[str, Any]:
        """A page of the "verdicts" that contain the words, latest first; and on the first, "similar" ones."""
        ids = self.memory.store.db.column(_CONTAINING, words.strip(), PAGE + 1, start)
        similar = []
        if words.strip() and not start and len(ids) < PAGE:
            with self.desk.turn:
                similar = [entry["id"] for entry in self.memory.search(words, k=SIMILAR) if entry["id"] not in ids]
        found = {"verdicts": self._shown(ids[:PAGE]), "similar": self._shown(similar)}
        return found | {"has_more": len(ids) > PAGE, "total": len(self.memory)}

    def history(self, id: str) -> list[dict[str, Any]]:
        return [_without_pictures(verdict) for verdict in reversed(self.memory.history(id))]

    def edit(self, id: str, fields: dict[str, Any], as_of: str | None, reviewer: str) -> None:
        """`as_of` is the "added_at" of the verdict that the reviewer saw."""
        with self.desk.turn:
            verdict = self.memory.get(id)
            if verdict is None or verdict["added_at"] != as_of:
                raise ValueError("someone has changed or removed this verdict since you opened it; search for it again")
            changes = {name: fields[name] for name in EDITED_FIELDS if name in fields}
            label, rating = ((verdict | changes)[name] for name in ("label", "rating"))
            if label and label != verdict["label"] and label_of_rating(rating) not in (None, label):
                raise ValueError(f"the rating {rating!r} says the opposite of {label}; change it or clear it too")
            Verdict.of(self.memory.store.as_given(id) | changes)  # A bad value is refused before it is an action.
            with self.actions.recording(self.actions.add(reviewer, f"Edited verdict {id}"), [id]):
                self.memory.edit(id, changes, reviewer)

    def remove(self, id: str, reviewer: str) -> None:
        with self.desk.turn:
            if self.memory.get(id) is None:
                raise ValueError("this verdict has been removed already")
            with self.actions.recording(self.actions.add(reviewer, f"Removed verdict {id}"), [id]):
                self.memory.withdraw(id, reviewer)

    def add_table(self, table: PostTable, reviewer: str) -> dict[str, Any]:
        """Returns how many verdicts were "changed" and "unchanged", and "remarks" on the rows."""
        verdicts, report = read_verdicts(table, LabelReader())
        changes = []
        unchanged = 0
        for origin, verdict in verdicts.items():
            with report.reading(origin):
                if self.memory.store.effect_of(verdict) == "unchanged":
                    unchanged += 1
                else:
                    changes.append(verdict)
        if changes:
            action = self.actions.add(reviewer, f"Imported {len(changes):,} verdicts from {table.path.name}")
            for step in in_steps(changes, VERDICTS_PER_COMMIT):
                with self.desk.turn, self.actions.recording(action, [verdict.id for verdict in step]):
                    self.memory.add(step, by=reviewer)
        remarks = [f"{origin} was left out: {reason}" for origin, reason in report.left_out]
        remarks += [f"{count:,} rows {remark}" for remark, count in report.notes.items()]
        return {"changed": len(changes), "unchanged": unchanged, "remarks": list(map(without_flags, remarks))}

    def _shown(self, ids: list[str]) -> list[dict[str, Any]]:
        return [_without_pictures(verdict) for verdict in map(self.memory.get, ids) if verdict]


def _without_pictures(verdict: StoredVerdict) -> dict[str, Any]:
    shown = {name: value for name, value in verdict.items() if not name.startswith("thumbnail")}
    return shown | {"pictures": len(verdict["thumbnails"])}
