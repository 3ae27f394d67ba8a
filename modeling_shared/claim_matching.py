"""Whether two texts make one claim: near in meaning, with words in common, and not at odds in a number or a "not"."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from .generic_words import GENERIC_CHINESE, GENERIC_ENGLISH
from .posts import HAN

# A pair's score is cosine + OVERLAP_WEIGHT * the overlap of their words: the fewer they share, the nearer they must be.
OVERLAP_WEIGHT, MIN_SCORE, CERTAIN_SCORE = 0.5, 1.03, 1.1
MIN_COSINE, MIN_OVERLAP = 0.78, 0.15
# A comment added to a quoted claim pulls the cosine down.
MIN_QUOTING_COSINE, MIN_QUOTED_TERMS = 0.6, 5
MIN_WORDS, DISTINCTIVE_WORDS = 2, 3
STEM_LETTERS = 5

_ASIDES = re.compile(r"\brt\b|@[\w-]{1,15}(?::|(?!\S))|@[a-z0-9_]+|\[\w{1,4}\]")  # The last are Weibo's emoticons.
_TAG = re.compile(r"#[a-z0-9_]+")
_WORD = re.compile(rf"[^\W_{HAN}]+(?:'[a-z]+)?")
_HAN_RUN = re.compile(f"[{HAN}]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_EXCLAMATION = re.compile(
    r"\b(?:can't|cannot|won't) believe|\bno way\b|\bnot?(?: a)? (?:jok|kidd|fake|hoax)\w*|不是[谣假]."
)
_DENIAL = re.compile(
    r"\b(?:no|not|never|cannot|fake|false|hoax|untrue|debunk\w*|den(?:y|ies|ied))\b|n't\b"
    r"|不是|不会|不能|不实|没有|并未|并非|并不|从未|辟谣|谣言|假的|否认"
)


@dataclass(frozen=True)
class Claim:
    letters: str
    terms: frozenset[str]
    numbers: frozenset[str]
    denies: bool
    # Those that could tell this claim from another. Two Chinese characters count as one.
    words: float

    @classmethod
    def of(cls, text: str) -> "Claim":
        text = _THOUSANDS.sub("", plain(text))
        runs = _HAN_RUN.findall(GENERIC_CHINESE.sub(" ", text))
        return cls(
            letters="".join(filter(str.isalnum, text)),
            terms=frozenset(_stems(text) | {a + b for run in runs for a, b in pairwise(run)}),
            numbers=frozenset(_NUMBER.findall(text)),
            denies=bool(_DENIAL.search(_EXCLAMATION.sub(" ", text))),
            words=len(_stems(_TAG.sub(" ", text))) + len(set("".join(runs))) / 2,
        )


def plain(text: str) -> str:
    """A cleaned text in lower case, without "RT" and mentions."""
    return " ".join(_ASIDES.sub(" ", unicodedata.normalize("NFKC", text).casefold().replace("’", "'")).split())


class Likeness(IntEnum):
    DIFFERENT = 0
    SAME_PHRASE = 1  # But one that any post may have. It counts only beside a matching picture.
    LIKELY = 2
    CERTAIN = 3


def compare_claims(new: Claim, known: Claim, cosine: float) -> Likeness:
    words = min(new.words, known.words)
    if (new.letters, new.numbers) == (known.letters, known.numbers):
        if words < MIN_WORDS:
            return Likeness.SAME_PHRASE
        return Likeness.CERTAIN if words >= DISTINCTIVE_WORDS else Likeness.LIKELY
    at_odds = new.denies != known.denies or (new.numbers - known.numbers and known.numbers - new.numbers)
    if words < DISTINCTIVE_WORDS or at_odds:
        return Likeness.DIFFERENT
    overlap = len(new.terms & known.terms) / max(1, len(new.terms) * len(known.terms)) ** 0.5
    score = cosine + OVERLAP_WEIGHT * overlap
    if cosine >= MIN_COSINE and overlap >= MIN_OVERLAP and score >= MIN_SCORE:
        return Likeness.CERTAIN if score >= CERTAIN_SCORE else Likeness.LIKELY
    quotes = cosine >= MIN_QUOTING_COSINE and len(known.terms) >= MIN_QUOTED_TERMS and known.terms <= new.terms
    return Likeness.LIKELY if quotes else Likeness.DIFFERENT


def _stems(text: str) -> set[str]:
    words = (word.partition("'")[0] for word in _WORD.findall(text))
    return {word.removesuffix("s")[:STEM_LETTERS] for word in words if word not in GENERIC_ENGLISH}
