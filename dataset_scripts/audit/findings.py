"""Gather the audit: the counts of each split, copies across splits, conflicting labels, boilerplate and shortcuts."""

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
    masks = _split_masks(rows)
    shared = [
        {"rows_of": later, "in": earlier, **_count_copies(rows, copies, masks[later], masks[earlier])}
        for earlier, later in combinations(masks, 2)
    ]
    id_counts = Counter(row.id for row in rows)
    return {
        "splits": {split: _counts(rows, copies, mask) for split, mask in masks.items()},
        "copies": shared,
        "both_labels": _under_both_labels(rows, copies),
        "repeated_ids": sum(count for count in id_counts.values() if count > 1),
        "boilerplate": find_boilerplate(rows, copies.texts, copies.near_text),
        "shortcuts": _all_shortcuts(corpus),
    }


def copies_in_other(corpus: Corpus, other: Corpus, name: str) -> list[dict[str, Any]]:
    """For each split, how many of its rows have a copy anywhere in another dataset."""
    rows = corpus.rows + other.rows
    copies = Copies(rows)
    is_other = np.arange(len(rows)) >= len(corpus.rows)
    found = []
    for split, in_split in _split_masks(rows).items():
        mask = in_split & ~is_other
        if mask.any():
            found.append({"rows_of": split, "in": name, **_count_copies(rows, copies, mask, is_other)})
    return found


def _split_masks(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    """A mask over the rows for each split that has any."""
    masks = {split: np.array([row.split == split for row in rows]) for split in SPLITS}
    return {split: mask for split, mask in masks.items() if mask.any()}


def _all_shortcuts(corpus: Corpus) -> list[dict[str, Any]]:
    shortcuts = find_shortcuts(corpus.rows)
    found_now = {shortcut["by"] for shortcut in shortcuts}
    # The source's other columns are not stored, so what `prepare` found in them is carried over.
    for earlier in corpus.about.get("audit", {}).get("shortcuts", []):
        if earlier["by"].startswith("column ") and earlier["by"] not in found_now:
            shortcuts.append(earlier)
    return shortcuts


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


def _count_copies(rows: Sequence[Row], copies: Copies, queries: np.ndarray, references: np.ndarray) -> dict[str, Any]:
    """How many rows in the mask `queries` have a copy in the mask `references`. Near-copies include the exact ones."""
    found = {}
    for kind in KINDS_OF_COPY:
        clusters = getattr(copies, kind)
        found[kind] = queries & np.isin(clusters, clusters[references])
    found["near_text"] |= found["exact_text"]
    either = np.flatnonzero(found["near_text"] | found["near_image"])
    counts = {kind: int(mask.sum()) for kind, mask in found.items()}
    return {**counts, "either": len(either), "examples": [rows[i].id for i in either[:EXAMPLES]]}


def _under_both_labels(rows: Sequence[Row], copies: Copies) -> dict[str, dict[str, Any]]:
    labels = np.array([row.label for row in rows])
    same_post = number_alike([(text, row.picture) for text, row in zip(copies.texts, rows, strict=True)])
    found = {}
    for kind, clusters in (("post", same_post), ("near_text", copies.near_text), ("image", copies.exact_image)):
        conflicting = np.intersect1d(clusters[labels == REAL], clusters[labels == FAKE])
        members = np.flatnonzero(np.isin(clusters, conflicting))
        by_cluster = members[np.argsort(clusters[members], kind="stable")]
        examples = [rows[i].id for i in by_cluster[:EXAMPLES]]
        found[kind] = {"distinct": len(conflicting), "rows": len(members), "examples": examples}
    return found
