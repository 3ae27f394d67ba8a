"""The documented HTTP calls, apart from how they arrive."""

import time
from collections.abc import Sequence
from typing import Any

from fake_news_memory.posts import WrittenPost
from modeling_shared.pipeline_detector import Result
from modeling_shared.posts.labels import OUR_LABELS
from modeling_shared.posts.post import LABELS, UNLABELLED
from modeling_shared.posts.post_error import PostError

from .desk import Desk
from .exports import exported_rows
from .marks import Mark, MarkedPost, Marks, marked_post
from .queues import Queues
from .standing import standing_verdicts
from .tables import Upload, UploadedTable, opened, preview
from .worker import Worker

API_REVIEWER = "the API"


class Calls:
    def __init__(self, desk: Desk, worker: Worker) -> None:
        self.desk = desk
        self.worker = worker
        self.marks = Marks(desk)
        self.queues = Queues(desk)

    def score(self, text: str | None, pictures: Sequence[bytes]) -> Result:
        return self.desk.score({"text": text, "images": list(pictures)})

    def mark(
        self, label: object, text: str | None, pictures: Sequence[bytes], note: str | None, reviewer: str | None
    ) -> dict[str, Any]:
        number = OUR_LABELS.get(label)
        if number is None or number == UNLABELLED:
            raise ValueError(f'the label is "fake" (or 1) or "real" (or 0), not {label!r}')
        post = self.checked_post(text, [self.desk.uploads.add(picture) for picture in pictures])
        self.marks.add(Mark(LABELS[number], note, reviewer or API_REVIEWER), [post])
        self.marks.store_all()
        return {"id": standing_verdicts(self.desk.db, [post.key])[post.key][0].id}

    def checked_post(self, text: str | None, digests: Sequence[str]) -> MarkedPost:
        """A post that is in no queue. A damaged picture is refused now, since a mark is stored later."""
        post = WrittenPost.of(text, [self.desk.uploads.picture(digest) for digest in digests])
        with self.desk.turn:
            evidence = self.desk.memory.match(post.text, post.pictures)
        return marked_post(post.key, post.text, [picture.digest for picture in post.pictures], {"evidence": evidence})

    def rank(self, table: Upload, pictures: Sequence[Upload]) -> list[dict[str, Any]]:
        with opened(table, self.desk.uploads) as path:
            column = preview(path)["guess"]["image"] if pictures else None
            if pictures and not column:
                raise PostError("no column names the pictures; call that column 'image'")
            uploaded = UploadedTable(path, pictures, self.desk.uploads, {"image": column} if column else {})
            queue = self.queues.add(uploaded, API_REVIEWER)
        try:
            while self.queues.count_unranked(queue):
                if self.worker.problem:
                    raise OSError(self.worker.problem)
                time.sleep(0.05)
            # Gradio takes a dict with the keys "path" and "meta" for a file to serve.
            return exported_rows(self.queues, queue, ("row", "group", "verdict"), reserved=("path", "meta"))
        finally:
            self.queues.delete(queue)
