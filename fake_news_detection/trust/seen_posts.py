"""Tell whether some labelled posts are the very ones that a checkpoint learned from."""

import hashlib
from collections.abc import Iterable

from dataset_scripts.corpus import Row
from modeling_shared.posts.post import UNLABELLED

from ..checkpoints import read_metrics


def digest_posts(rows: Iterable[Row]) -> str:
    """One digest of the labelled rows' posts, in any order. No single post can be told from it."""
    posts = [row.post() for row in rows if row.label != UNLABELLED]
    keys = sorted({post.key("text") + post.key("image") for post in posts})
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()[:16]


def was_trained_on(checkpoint: str, rows: list[Row]) -> bool:
    """Whether these are a whole split, table or memory of its training."""
    digests = read_metrics(checkpoint).get("training", {}).get("digests", [])
    return digest_posts(rows) in digests
