"""A normalised text's words, which say whether it is a copy, and its terms, by which it is searched for.

The stored index depends on this, so a change here needs a new INDEX_VERSION.
"""

import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

# Scripts that put no space between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{_UNSPACED}]]"
# Punctuation counts inside a word or an address, and as a number's sign. Symbols and "?" always count.
_WORD = regex.compile(
    rf"[{_UNSPACED}]|(?:[-.–](?=\d)|@)?{_LETTER}+(?:[-./:@']{_LETTER}+|(?<=\d),\d+)*|[\p{{S}}%‰?]|-(?=\p{{Sc}})",
    regex.VERSION1,
)
_TERM = regex.compile(rf"([{_UNSPACED}]+)|[{_LETTER}--[_]]+", regex.VERSION1)
_UNSPACED_START = regex.compile(f"[{_UNSPACED}]")
_RETWEET = regex.compile(r"""(?i)^(?:["']?(?:RT|MT) ?@\w+(?:: ?| ))+|\(?via @\w+\)?$""")
_TAG = regex.compile(r"[#@]\w+")
_WORD_START_IN_TAG = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=\p{L})(?=\d)|_")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3})")
_LATIN_ACCENTS = regex.compile(r"(?<=[a-z])\p{M}+")
_AS_HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}
MAX_TERM_CHARACTERS = 40

_stemmer = Stemmer.Stemmer("english")
_stemming = threading.Lock()  # A stemmer serves one thread at a time.


def words_of(text: str) -> tuple[str, ...]:
    """In order and in lower case, without a retweet's credit."""
    return tuple(_WORD.findall(_folded(without_credit(text))))


def is_unspaced(word: str) -> bool:
    """Whether it is in a script whose every character is a word here."""
    return _UNSPACED_START.match(word) is not None


def without_credit(text: str) -> str:
    return _RETWEET.sub("", text).strip() or text


def spelled_out(text: str) -> str:
    """With hashtags and handles as words, as in "Stop The Madness" for #StopTheMadness."""
    return _TAG.sub(lambda tag: " " + _WORD_START_IN_TAG.sub(" ", tag[0][1:]), without_credit(text)).strip()


def terms_of(text: str) -> list[str]:
    """Stems without accents, and pairs of characters in scripts that have no spaces."""
    text = unicodedata.normalize("NFD", _folded(_THOUSANDS.sub("", text)))
    text = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", text))
    terms = []
    for match in _TERM.finditer(text):
        if run := match[1]:
            terms += [first + second for first, second in pairwise(run)] or [run]
        else:
            terms.append(_stem(match[0][:MAX_TERM_CHARACTERS]))
    return terms


def _folded(text: str) -> str:
    return text.casefold().translate(_AS_HIRAGANA)


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    with _stemming:
        return _stemmer.stemWord(word)
