"""Tell whether a checkpoint has learned the labels of some posts, on which it would then look better than it is."""

import hashlib
from collections.abc import Iterable

from dataset_scripts.copies import essence
from dataset_scripts.corpus import Row
from modeling_shared.posts.post import UNLABELLED

from ..checkpoints import read_metrics

# A tenth of the posts, so that a small table has some of them too.
SAMPLE_SHARE = 0.1
MIN_SAMPLE, MAX_SAMPLE = 128, 4096
MIN_MATCHES = 3
SEEN_SHARE = 0.1


def sample_digests(rows: Iterable[Row]) -> str:
    """What a run records of its labelled posts: the lowest digests, which are a random sample, joined by spaces."""
    digests = sorted(_digests(rows))
    size = min(MAX_SAMPLE, max(MIN_SAMPLE, round(SAMPLE_SHARE * len(digests))))
    return " ".join(digests[:size])


def was_trained_on(checkpoint: str, rows: list[Row]) -> bool:
    """Whether, by that sample, a tenth or more of these posts were in its training."""
    sample = read_metrics(checkpoint).get("training", {}).get("sample", "").split()
    if not sample:
        return False
    is_whole = len(sample) < MIN_SAMPLE
    comparable = {digest for digest in _digests(rows) if is_whole or digest <= sample[-1]}
    matches = len(comparable.intersection(sample))
    return matches >= max(MIN_MATCHES, SEEN_SHARE * len(comparable))


def _digests(rows: Iterable[Row]) -> set[str]:
    """By the letters of its text where there is one, since a memory keeps only a thumbnail of the picture."""
    posts = [row.post() for row in rows if row.label != UNLABELLED and not row.is_guess]
    keys = [essence(post.text) or post.key("image").encode() for post in posts]
    return {hashlib.sha256(key).hexdigest()[:10] for key in keys}
