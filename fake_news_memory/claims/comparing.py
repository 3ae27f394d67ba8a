"""Whether two texts make one claim: near in meaning, with words in common, and not at odds in a number or a "not"."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from modeling_shared.posts.post import HAN

from .generic_words import GENERIC_CHINESE, GENERIC_ENGLISH

# A pair's score is cosine + OVERLAP_WEIGHT * the overlap of their words: the fewer they share, the nearer they must be.
OVERLAP_WEIGHT, MIN_SCORE, REWORDED_SCORE = 0.5, 1.03, 1.1
MIN_COSINE, MIN_OVERLAP = 0.78, 0.15
MIN_QUOTING_COSINE = 0.55  # A comment added to a quoted claim pulls the cosine down.
# Texts this alike in spelling are one sentence with a word swapped, and that word may be the fact.
SWAP_OVERLAP = 0.7
MIN_WORDS, DISTINCTIVE_WORDS = 2, 3
STEM_LETTERS = 5

_ASIDES = re.compile(r"\brt\b|@[\w-]{1,15}(?::|(?!\S))|@[a-z0-9_]+")
_EMOTICON = re.compile(r"\[\w{1,4}\]")  # Weibo's.
_TAG = re.compile(r"#[a-z0-9_]+")
_WORD = re.compile(rf"[^\W_{HAN}]+(?:'[a-z]+)?")
_HAN_RUN = re.compile(f"[{HAN}]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_EXCLAMATION = re.compile(
    r"\b(?:can't|cannot|won't) believe|\bno way\b|\boh no\b|\bnot?(?: a)? (?:jok|kidd|fake|hoax)\w*|不是[谣假]."
)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot)\b|n't\b|不是|不会|不能|没有|并未|并非|并不|从未")
_DEBUNKING = re.compile(
    r"\b(?:fake|false|hoax|myth|untrue|debunk\w*|den(?:y|ies|ied))\b|(?:not|n't) (?:true|real)|no evidence"
    r"|不实|辟谣|谣言|假的|假消息|否认"
)


class Likeness(IntEnum):
    DIFFERENT = 0
    SAME_PHRASE = 1  # But one that any post may have. It counts only beside a matching picture.
    LIKELY = 2
    REWORDED = 3  # Or quoted whole, with more around it.
    SAME = 4


@dataclass(frozen=True)
class Claim:
    letters: str
    terms: frozenset[str]
    numbers: frozenset[str]
    negates: bool
    debunks: bool
    # Those that could tell this claim from another. Two Chinese characters count as one.
    words: float

    @classmethod
    def of(cls, text: str) -> "Claim":
        text = _THOUSANDS.sub("", plain(text))
        stance, text = _EXCLAMATION.sub(" ", text), _EMOTICON.sub(" ", text)
        runs = _HAN_RUN.findall(GENERIC_CHINESE.sub(" ", text))
        return cls(
            letters="".join(filter(str.isalnum, text)),
            terms=frozenset(_stems(text) | {a + b for run in runs for a, b in pairwise(run)}),
            numbers=frozenset(_NUMBER.findall(text)),
            negates=bool(_NEGATION.search(stance)),
            debunks=bool(_DEBUNKING.search(stance)),
            words=len(_stems(_TAG.sub(" ", text))) + len(set("".join(runs))) / 2,
        )


def plain(text: str) -> str:
    """A cleaned text in lower case, without "RT" and mentions."""
    return " ".join(_ASIDES.sub(" ", unicodedata.normalize("NFKC", text).casefold().replace("’", "'")).split())


def compare_claims(new: Claim, known: Claim, cosine: float) -> Likeness:
    words = min(new.words, known.words)
    if new.debunks != known.debunks or (new.numbers - known.numbers and known.numbers - new.numbers):
        return Likeness.DIFFERENT
    if new.letters == known.letters:
        if words < MIN_WORDS:
            return Likeness.SAME_PHRASE
        return Likeness.SAME if words >= DISTINCTIVE_WORDS else Likeness.LIKELY
    if words < DISTINCTIVE_WORDS:
        return Likeness.DIFFERENT
    if known.letters in new.letters:
        return Likeness.REWORDED if new.negates == known.negates else Likeness.LIKELY
    overlap = _overlap(new.terms, known.terms)
    score = cosine + OVERLAP_WEIGHT * overlap
    if new.negates != known.negates or cosine < MIN_COSINE or overlap < MIN_OVERLAP or score < MIN_SCORE:
        return Likeness.DIFFERENT
    is_swap = new.terms != known.terms and _overlap(_triples(new.letters), _triples(known.letters)) >= SWAP_OVERLAP
    return Likeness.REWORDED if score >= REWORDED_SCORE and not is_swap else Likeness.LIKELY


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(1, len(first) * len(second)) ** 0.5


def _triples(letters: str) -> frozenset[str]:
    return frozenset(letters[start : start + 3] for start in range(len(letters) - 2))


def _stems(text: str) -> set[str]:
    words = (word.partition("'")[0] for word in _WORD.findall(text))
    return {word.removesuffix("s")[:STEM_LETTERS] for word in words if word not in GENERIC_ENGLISH}
