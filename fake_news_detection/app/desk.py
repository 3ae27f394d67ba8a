"""A detector, a memory and their stores, which many people use at once."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fake_news_memory.memory import Memory
from modeling_shared.pipeline_detector import FakeNewsPipeline, Result

from .database import ReviewDatabase
from .uploads import Uploads


class Desk:
    def __init__(self, detect: FakeNewsPipeline, folder: Path) -> None:
        self.memory = Memory(folder)
        self.db = ReviewDatabase(self.memory.store.db)
        self.uploads = Uploads(self.db.folder / "uploads")
        # Held to run a model, since a tokenizer's settings change from call to call, and to change verdicts.
        self.turn = FairLock()
        self.has_work = threading.Event()
        self.use(detect)

    def use(self, detect: FakeNewsPipeline) -> None:
        with self.turn:
            self.detect = detect
            self.memory.share_encoders(detect.model.encoders, detect.processor)

    def score(self, post: Mapping[str, Any]) -> Result:
        with self.turn:
            return self.detect(post, memory=self.memory)

    def score_all(self, posts: Sequence[object], with_memory: bool = True) -> list[Result]:
        with self.turn:
            return self.detect(list(posts), memory=self.memory if with_memory and len(self.memory) else None)

    def memory_state(self) -> str:
        _, count, latest = self.memory.store.state()
        return f"{count} {latest}"


class FairLock:
    """Threads get it in the order in which they ask. A plain lock would go back to the ranking, step after step."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._door = threading.Lock()

    def __enter__(self) -> None:
        with self._door:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
