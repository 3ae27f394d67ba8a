"""What is in a dataset, and what in it would flatter a score."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from modeling_shared.posts.post import FAKE, REAL, UNLABELLED

from ..copies import Copies, number_alike
from ..corpus import SPLITS, Corpus, Row
from .boilerplate import find_boilerplate
from .shortcuts import find_shortcuts

KINDS_OF_COPY = ("exact_text", "near_text", "exact_image", "near_image")
EXAMPLES = 5


def audit(corpus: Corpus, copies: Copies | None = None) -> dict[str, Any]:
    rows = corpus.rows
    copies = copies or Copies(rows)
    masks = {split: np.array([row.split == split for row in rows]) for split in SPLITS}
    masks = {split: mask for split, mask in masks.items() if mask.any()}
    shortcuts = find_shortcuts(rows)
    # The source's other columns are not stored, so what `prepare` found in them is carried over.
    earlier = corpus.about.get("audit", {}).get("shortcuts", [])
    shortcuts += [
        one for one in earlier if one["by"].startswith("column ") and one["by"] not in {s["by"] for s in shortcuts}
    ]
    return {
        "splits": {split: _counts(rows, copies, mask) for split, mask in masks.items()},
        "copies": [
            {"rows_of": later, "in": first, **_shared(rows, copies, masks[later], masks[first])}
            for first, later in combinations(masks, 2)
        ],
        "both_labels": _under_both_labels(rows, copies),
        "repeated_ids": sum(count for count in Counter(row.id for row in rows).values() if count > 1),
        "boilerplate": find_boilerplate(rows, copies.texts, copies.near_text),
        "shortcuts": shortcuts,
    }


def copies_in_other(corpus: Corpus, other: Corpus, name: str) -> list[dict[str, Any]]:
    """For each split, how many of its rows have a copy anywhere in another dataset."""
    rows = corpus.rows + other.rows
    copies = Copies(rows)
    is_other = np.arange(len(rows)) >= len(corpus.rows)
    masks = {split: np.array([row.split == split for row in rows]) & ~is_other for split in SPLITS}
    return [{"rows_of": s, "in": name, **_shared(rows, copies, m, is_other)} for s, m in masks.items() if m.any()]


def _counts(rows: Sequence[Row], copies: Copies, mask: np.ndarray) -> dict[str, int]:
    chosen = np.flatnonzero(mask).tolist()
    labels = Counter(rows[i].label for i in chosen)
    return {
        "rows": len(chosen),
        "real": labels[REAL],
        "fake": labels[FAKE],
        "unlabelled": labels[UNLABELLED],
        "no_text": sum(not copies.texts[i] for i in chosen),
        "no_image": sum(rows[i].picture is None for i in chosen),
        "distinct_images": len({rows[i].picture for i in chosen} - {None}),
        "groups": len(set(copies.groups[mask].tolist())),
    }


def _shared(rows: Sequence[Row], copies: Copies, ours: np.ndarray, theirs: np.ndarray) -> dict[str, Any]:
    """Near-copies include the exact ones."""
    found = {kind: ours & np.isin(getattr(copies, kind), getattr(copies, kind)[theirs]) for kind in KINDS_OF_COPY}
    found["near_text"] |= found["exact_text"]
    either = np.flatnonzero(found["near_text"] | found["near_image"])
    counts = {kind: int(mask.sum()) for kind, mask in found.items()}
    return {**counts, "either": len(either), "examples": [rows[i].id for i in either[:EXAMPLES]]}


def _under_both_labels(rows: Sequence[Row], copies: Copies) -> dict[str, dict[str, Any]]:
    labels = np.array([row.label for row in rows])
    same_post = number_alike([(text, row.picture) for text, row in zip(copies.texts, rows, strict=True)])
    found = {}
    for kind, clusters in (("post", same_post), ("near_text", copies.near_text), ("image", copies.exact_image)):
        torn = np.intersect1d(clusters[labels == REAL], clusters[labels == FAKE])
        members = np.flatnonzero(np.isin(clusters, torn))
        examples = [rows[i].id for i in members[np.argsort(clusters[members], kind="stable")][:EXAMPLES]]
        found[kind] = {"distinct": len(torn), "rows": len(members), "examples": examples}
    return found
