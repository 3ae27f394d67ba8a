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
# A phrase is left out if more than this share of its posts have one phrase that is already reported.
MAX_OVERLAP = 0.8

_HAN = re.compile(f"[{HAN}]")
# Two Chinese characters say about as much as a word, but a phrase may start at either.
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+")


def find_boilerplate(rows: Sequence[Row], texts: Sequence[str], clusters: np.ndarray) -> list[dict[str, Any]]:
    """Common phrases and telling words, in one text of each cluster of copies; in a sample where those are many."""
    _, distinct = np.unique(clusters, return_index=True)
    sample = np.random.default_rng(0).permutation(distinct)[:SAMPLE_SIZE].tolist()
    tokens = {i: _tokens(texts[i]) for i in sample}
    real_texts = [tokens[i] for i in sample if rows[i].label == REAL]
    fake_texts = [tokens[i] for i in sample if rows[i].label == FAKE]
    candidates = _telling_words(real_texts, fake_texts) | _telling_words(fake_texts, real_texts)
    for subset in (list(tokens.values()), real_texts, fake_texts):
        candidates |= _common_phrases(subset)

    posts_with: dict[str, set[int]] = {}
    for i in sample:
        phrases_and_words = _phrases(tokens[i]) | set(tokens[i])
        for phrase in candidates & phrases_and_words:
            posts_with.setdefault(phrase, set()).add(i)

    found = []
    for phrase, posts in _worth_reporting(posts_with).items():
        labels = [rows[i].label for i in posts if rows[i].label != UNLABELLED]
        examples = [" ".join(tokens[i]) for i in sorted(posts)[:50]]
        found.append(
            {
                "phrase": _extend(phrase, examples),
                "share": round(len(posts) / len(sample), 3),
                "fake_share": round(sum(labels) / len(labels), 3) if labels else None,
            }
        )
    return found


def _worth_reporting(posts_with: dict[str, set[int]]) -> dict[str, set[int]]:
    """The most frequent phrases, less those that mostly come with a more frequent one."""
    reported: dict[str, set[int]] = {}
    for phrase in sorted(posts_with, key=lambda phrase: (-len(posts_with[phrase]), phrase)):
        posts = posts_with[phrase]
        is_new = all(len(posts & other) <= MAX_OVERLAP * len(posts) for other in reported.values())
        if is_new and len(reported) < MOST_REPORTED:
            reported[phrase] = posts
    return reported


def _common_phrases(texts: list[list[str]]) -> set[str]:
    counts = Counter(phrase for tokens in texts for phrase in sorted(_phrases(tokens)))
    min_count = max(MIN_TEXTS, MIN_PHRASE_SHARE * len(texts))
    return {phrase for phrase, count in counts.most_common(300) if count >= min_count}


def _telling_words(texts: list[list[str]], other_texts: list[list[str]]) -> set[str]:
    """The words that are common in `texts` and rare in `other_texts`."""
    if len(other_texts) < MIN_TEXTS:
        return set()
    counts = Counter(word for tokens in texts for word in set(tokens))
    other_counts = Counter(word for tokens in other_texts for word in set(tokens))
    min_count = max(MIN_TEXTS, MIN_WORD_SHARE * len(texts))
    words = set()
    for word, count in counts.items():
        min_share = MIN_WORD_RATIO * other_counts[word] / len(other_texts)
        if count >= min_count and count / len(texts) >= min_share:
            words.add(word)
    return words - {"…"}


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.casefold())
    if len(tokens) <= 120:
        return tokens
    return [*tokens[:60], "…", *tokens[-60:]]  # Boilerplate opens or closes a post.


def _phrases(tokens: list[str]) -> set[str]:
    size = PHRASE_WORDS + 2 if _HAN.search("".join(tokens)) else PHRASE_WORDS
    return {" ".join(tokens[i : i + size]) for i in range(len(tokens) - size + 1)}


def _extend(phrase: str, texts: list[str]) -> str:
    """Grow a phrase at both ends while nine in ten of its texts agree."""
    with_word_before = r"(?<!\S)\S+ {}(?!\S)"
    with_word_after = r"(?<!\S){} \S+"
    for template in (with_word_before, with_word_after):
        while True:
            pattern = template.format(re.escape(phrase))
            matches = (re.search(pattern, text) for text in texts)
            counts = Counter(match[0] for match in matches if match)
            if not counts:
                break
            longer_phrase, count = counts.most_common(1)[0]
            if count < 0.9 * len(texts):
                break
            phrase = longer_phrase
    phrase = re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", phrase)  # Chinese has no spaces.
    return phrase[:300]
