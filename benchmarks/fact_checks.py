"""Real posts and the fact-checks that they are about, as the memory's fitting and its benchmarks read them.

The folder holds JSON Lines files, each gzipped. docs/benchmarks.md says where they are from.
"""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fake_news_memory.memory import Memory
from fake_news_memory.store.verdicts import Verdict
from modeling_shared.encoders.feature_store import in_steps

Line = dict[str, Any]


def read_lines(folder: Path, name: str) -> list[Line]:
    with gzip.open(folder / f"{name}.jsonl.gz") as file:
        return [json.loads(line) for line in file]


def checkthat_tweets(folder: Path, *splits: str) -> list[Line]:
    """Each has its "text", and the ids of its "gold" claims."""
    return [tweet for tweet in read_lines(folder, "checkthat/queries") if tweet["split"] in splits]


def checkthat_memory(folder: Path, memory_folder: Path) -> Memory:
    """The 14,231 Snopes claims with their titles and ratings. A memory that has them already is not encoded again."""
    ratings = {line["id"]: line["rating"] for line in read_lines(folder, "checkthat/ratings")}
    verdicts = (
        {"id": line["id"], "text": line["claim"], "title": line["title"], "rating": ratings.get(line["id"], "unrated")}
        for line in read_lines(folder, "checkthat/claims")
    )
    return memory_with(verdicts, memory_folder)


def memory_with(verdicts: Iterable[Line], folder: Path) -> Memory:
    memory = Memory(folder)
    for step in in_steps([Verdict.of(verdict) for verdict in verdicts], 1024):
        memory.add(step)
    return memory
