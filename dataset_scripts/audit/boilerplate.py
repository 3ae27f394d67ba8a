"""Wording that many distinct posts share, from which a model could tell their source rather than their truth."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from modeling_shared.posts.post import FAKE, HAN, REAL, UNLABELLED

from ..corpus import Row

SAMPLE_SIZE = 20_000
MOST_REPORTED = 10
MIN_TEXTS = 5
PHRASE_WORDS = 4
# Of all the texts, or of one label's.
MIN_PHRASE_SHARE = 0.02
# A single word, such as an agency's name, counts if this share of one label's texts has it and the other's hardly do.
MIN_WORD_SHARE = 0.2
MIN_WORD_RATIO = 20

_HAN = re.compile(f"[{HAN}]")
# Two Chinese characters say about as much as a word, but a phrase may start at either.
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+")


def find_boilerplate(rows: Sequence[Row], texts: Sequence[str], clusters: np.ndarray) -> list[dict[str, Any]]:
    """Common phrases and telling words, in one text of each cluster of copies; in a sample where those are many."""
    distinct = np.unique(clusters, return_index=True)[1]
    sample = np.random.default_rng(0).permutation(distinct)[:SAMPLE_SIZE].tolist()
    tokens = {i: _tokens(texts[i]) for i in sample}
    by_label = [[tokens[i] for i in sample if rows[i].label == label] for label in (REAL, FAKE)]
    common = _telling_words(*by_label) | _telling_words(*reversed(by_label))
    for some_texts in (list(tokens.values()), *by_label):
        common |= _common_phrases(some_texts)

    holders: dict[str, set[int]] = {}
    for i in sample:
        for phrase in common & (_phrases(tokens[i]) | set(tokens[i])):
            holders.setdefault(phrase, set()).add(i)
    reported: dict[str, set[int]] = {}
    for phrase, posts in sorted(holders.items(), key=lambda item: (-len(item[1]), item[0])):
        is_new = all(len(posts & other) <= 0.8 * len(posts) for other in reported.values())
        if is_new and len(reported) < MOST_REPORTED:
            reported[phrase] = posts

    found = []
    for phrase, posts in reported.items():
        labels = [rows[i].label for i in posts if rows[i].label != UNLABELLED]
        found.append(
            {
                "phrase": _extend(phrase, [" ".join(tokens[i]) for i in sorted(posts)[:50]]),
                "share": round(len(posts) / len(sample), 3),
                "fake_share": round(sum(labels) / len(labels), 3) if labels else None,
            }
        )
    return found


def _common_phrases(texts: list[list[str]]) -> set[str]:
    counts = Counter(phrase for tokens in texts for phrase in sorted(_phrases(tokens)))
    least = max(MIN_TEXTS, MIN_PHRASE_SHARE * len(texts))
    return {phrase for phrase, count in counts.most_common(300) if count >= least}


def _telling_words(texts: list[list[str]], other_texts: list[list[str]]) -> set[str]:
    if len(other_texts) < MIN_TEXTS:
        return set()
    counts = Counter(word for tokens in texts for word in set(tokens))
    other_counts = Counter(word for tokens in other_texts for word in set(tokens))
    least = max(MIN_TEXTS, MIN_WORD_SHARE * len(texts))
    return {
        word
        for word, count in counts.items()
        if count >= least and count / len(texts) >= MIN_WORD_RATIO * other_counts[word] / len(other_texts)
    } - {"…"}


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.casefold())
    return tokens if len(tokens) <= 120 else [*tokens[:60], "…", *tokens[-60:]]  # Boilerplate opens or closes a post.


def _phrases(tokens: list[str]) -> set[str]:
    size = PHRASE_WORDS + 2 if _HAN.search("".join(tokens)) else PHRASE_WORDS
    return {" ".join(tokens[i : i + size]) for i in range(len(tokens) - size + 1)}


def _extend(phrase: str, texts: list[str]) -> str:
    """Grow a phrase at both ends while nine in ten of its texts agree."""
    for pattern in (r"(?<!\S)\S+ {}(?!\S)", r"(?<!\S){} \S+"):
        while True:
            matches = (re.search(pattern.format(re.escape(phrase)), text) for text in texts)
            longer = Counter(match[0] for match in matches if match).most_common(1)
            if not longer or longer[0][1] < 0.9 * len(texts):
                break
            phrase = longer[0][0]
    return re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", phrase)[:300]
