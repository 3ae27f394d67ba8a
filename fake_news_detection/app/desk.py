"""A detector and a memory that many people use at once, and the review queue of one of them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from dataset_scripts.copies import Copies
from dataset_scripts.corpus import Row
from dataset_scripts.tables.table_posts import PostTable
from fake_news_memory.fingerprints import Fingerprint
from fake_news_memory.memory import Memory
from fake_news_memory.posts import WrittenPost
from modeling_shared.encoders.feature_store import in_steps
from modeling_shared.pipeline_detector import FakeNewsPipeline, Result
from modeling_shared.posts.pictures import Picture

from ..detection.records import detect_records, readable_picture

MAX_QUEUE_ROWS = 10_000
# A queue holds the models for this many posts at a time, so that other people's posts get a turn.
POSTS_PER_TURN = 32


@dataclass
class Item:
    row: int
    text: str
    post: WrittenPost | None  # None where the row could not be scored.
    result: Result
    fingerprint: Fingerprint | None  # To tell which verdicts might match it.
    group: int = 0
    verdict: str | None = None

    @property
    def picture(self) -> Picture | None:
        return self.post.picture if self.post else None

    @property
    def is_settled(self) -> bool:
        return bool(self.verdict or (self.result["evidence"] and not self.result["unsure"]))


class Desk:
    def __init__(self, detect: FakeNewsPipeline, folder: Path) -> None:
        self.detect, self.memory = detect, Memory(folder)
        self.memory.share_encoders(detect.model.encoders, detect.processor)
        self._models = threading.Lock()  # A tokenizer's settings change from call to call.

    def score(self, text: str | None, image: Any) -> Result:
        with self._models:
            return self.detect({"text": text, "image": image}, memory=self.memory)

    def add_verdict(self, text: str | None, image: Any, label: str, note: str | None = None) -> str:
        """It replaces any verdict on the same post. A new one's id is made from the post."""
        post = WrittenPost.of(text, image)
        given = {"text": text, "image": post.picture, "label": label}
        if note:
            given["note"] = note
        with self._models:
            earlier = self.memory.verdicts_on(text, post.picture)
            return self.memory.add([_what_stays(verdict, label) | given for verdict in earlier] or given)[0]

    def read_queue(self, table: PostTable, advance: Callable[[int, int], object]) -> list[Item]:
        records = list(islice(table.records(), MAX_QUEUE_ROWS + 1))
        if not 0 < len(records) <= MAX_QUEUE_ROWS:
            raise ValueError(f"a queue has from 1 to {MAX_QUEUE_ROWS:,} rows; score more with `fake-news detect`")
        items: list[Item] = []
        for step in in_steps(records, POSTS_PER_TURN):
            advance(len(items), len(records))
            with self._models:
                results = list(detect_records(table, self.detect, self.memory if len(self.memory) else None, step))
                posts = [
                    None if "error" in result else WrittenPost(table.text(record), readable_picture(table, record))
                    for record, result in zip(step, results, strict=True)
                ]
                fingerprints = self._fingerprints(posts)
            for record, post, result, own in zip(step, posts, results, fingerprints, strict=True):
                items.append(Item(len(items) + 1, table.text(record) if post else "", post, result, own))
        _group(items)
        return items

    def mark(self, items: list[Item], item: Item, label: str, note: str | None = None) -> None:
        if item.post is None:
            raise ValueError("this row could not be read, so it cannot be marked")
        self.add_verdict(item.text, item.post.picture, label, note)
        item.verdict = label
        self.refresh(items, item.post, label)

    def refresh(self, items: list[Item], judged: WrittenPost, label: str) -> None:
        """Score again those items that are near enough to a post just judged to match it."""
        with self._models:
            (theirs,) = self.memory.fingerprints([judged])
        near = [
            (item, item.post)
            for item in items
            if item.post and item.fingerprint and item.fingerprint.might_match(theirs)
        ]
        for step in in_steps(near, POSTS_PER_TURN):
            with self._models:
                results = self.detect([{"text": i.text, "image": post.picture} for i, post in step], memory=self.memory)
            for (item, post), result in zip(step, results, strict=True):
                item.result.update(result, warnings=item.result["warnings"])
                if item.verdict and post.identity() == judged.identity():  # One post has one verdict: the latest.
                    item.verdict = label

    def _fingerprints(self, posts: Sequence[WrittenPost | None]) -> list[Fingerprint | None]:
        fingerprints = iter(self.memory.fingerprints([post for post in posts if post]))
        return [next(fingerprints) if post else None for post in posts]


def _what_stays(verdict: dict[str, Any], label: str) -> dict[str, Any]:
    """A mark that overturns a verdict must not pass for its publisher's, so it keeps only the id and the note."""
    return verdict if verdict["label"] in (label, None) else {"id": verdict["id"], "note": verdict["note"]}


def ranked(items: list[Item]) -> list[Item]:
    """What is still to review comes first: groups of near-copies, by their likeliest fake. Unread rows come last."""
    risks: dict[int, float] = {}
    for item in items:
        risks[item.group] = max(
            risks.get(item.group, 0), 0 if item.is_settled else item.result["fake_probability"] or 0
        )
    return sorted(
        items,
        key=lambda i: (i.post is None, i.is_settled, -risks[i.group], i.group, -(i.result["fake_probability"] or 0)),
    )


def _group(items: list[Item]) -> None:
    """A group is named after its first row."""
    copies = Copies([Row("", item.text, item.picture) for item in items])
    firsts: dict[int, int] = {}
    for item, group in zip(items, copies.groups.tolist(), strict=True):
        item.group = firsts.setdefault(group, item.row)
