"""The review app, served for a test, and a reviewer who calls it as the page does."""

import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx2
from helpers import noise, photo, sentence, write_csv

from fake_news_detection.app.guards import Access
from fake_news_detection.app.server import serving
from fake_news_detection.checkpoints import load_pipeline

MARKUP = "=1+1 <b id='bold'>secret</b> $$x$$ aliens hoax exposed"
LONG_ID = "1234567890123456789"
load = cache(load_pipeline)


@contextmanager
def app(model, memory, port=0, **access):
    with serving(load, str(model), memory, "127.0.0.1", port, Access(**access)) as url:
        yield url


def write_queue(folder):
    """Rows 2 and 4 are one post and row 5 its retweet; the picture of row 6 is not among the uploads."""
    photo(1).save(folder / "Shark (1).png")
    photo(2).save(folder / "private.png")
    texts = ["@name " + sentence(2), MARKUP, "OMG", MARKUP, f"RT @a: {MARKUP}", noise(6)]
    images = [
        "",
        "pictures/shark (1).PNG",
        "",
        "pictures\\Shark (1).png",
        "pictures/Shark (1).png",
        folder / "private.png",
    ]
    ids = [LONG_ID, "007", "3", "4", "5", "6"]
    rows = [
        {"id": id, "post": text, "picture": image, "note": "mine"}
        for id, text, image in zip(ids, texts, images, strict=True)
    ]
    return write_csv(folder / "posts.csv", rows), [folder / "Shark (1).png"]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return value


class Reviewer:
    def __init__(self, url, name):
        self.http = httpx2.Client(base_url=f"{url}api/", headers={"X-Reviewer": name}, timeout=60)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, status=200, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def upload(self, path):
        return [Path(path).name, self.http.post("uploads", content=Path(path).read_bytes()).json()["digest"]]

    def add_queue(self, table, pictures=(), is_awaited=True):
        """With the columns that the app guesses."""
        files = {"table": self.upload(table), "pictures": [self.upload(picture) for picture in pictures]}
        guess = self.post("columns", **files)["guess"]
        self.queue = self.post("queues", **files, columns={role: name for role, name in guess.items() if name})["queue"]
        until(lambda: not is_awaited or not self.unranked())
        return self.queue

    def unranked(self):
        return self.get(f"queues/{self.queue}/states")["unranked"]

    def states(self):
        return [state for _, state in self.get(f"queues/{self.queue}/states")["states"]]

    def row(self, number):
        """Once its result is current."""
        self.verdicts()
        return until(lambda: (view := self.get(f"queues/{self.queue}/rows/{number}"))["is_current"] and view)

    def mark(self, rows, label, status=200, **more):
        return self.post(f"queues/{self.queue}/marks", status, rows=rows, label=label, **more)

    def verdicts(self, words=""):
        return self.get("verdicts", words=words)["verdicts"]
