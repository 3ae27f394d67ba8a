"""Make texts that read the same be the same, in any script. What changes the meaning stays: vowel signs, signs, order.

The stored index depends on this, so a change here needs a new INDEX_VERSION.
"""

import unicodedata
from functools import cache, lru_cache

import ftfy
import regex
from confusable_homoglyphs import categories, confusables
from opencc import OpenCC

from modeling_shared.posts.post import clean_text

from .links import without_links

# What a reader does not see, and Arabic's and Hebrew's optional vowel marks and stretching.
_UNREAD = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0640\u064b-\u065f\u0670\u0591-\u05bd\u05c1\u05c2]")
_OTHER_DIGIT = regex.compile(r"(?![0-9])\d")
_SMALL_CAPITAL = "LATIN LETTER SMALL CAPITAL "
_SIGNS = str.maketrans({"−": "-", "٫": ".", "٬": ",", "٪": "%", "؟": "?", "،": ","})
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_HAN = regex.compile(r"\p{Han}")
_LOOK_ALIKE_SCRIPTS = {name: regex.compile(rf"\p{{{name}}}") for name in ("LATIN", "CYRILLIC", "GREEK")}
# A word, but not part of an address: there a look-alike letter leads somewhere else.
_WORD = regex.compile(r"(?<![\p{L}@]|\p{L}\.)\p{L}++(?![.@]\p{L})")


def normalise(text: str) -> str:
    """The text as a reader takes it, without its links. Its letter case stays."""
    if text.isascii():
        return clean_text(without_links(text))
    text = clean_text(without_links(ftfy.fix_encoding(text)))
    text = ftfy.fixes.uncurl_quotes(unicodedata.normalize("NFKC", _UNREAD.sub("", text)))
    text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), text.translate(_SIGNS))
    if _HAN.search(text) and not _KANA.search(text):  # Japanese keeps its own forms.
        text = _simplifier().convert(text)
    return " ".join(_in_one_script("".join(map(_without_small_capital, text))).split())


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")


@lru_cache(maxsize=4096)
def _without_small_capital(character: str) -> str:
    letter = unicodedata.name(character, "").removeprefix(_SMALL_CAPITAL)
    return letter.lower() if len(letter) == 1 else character


def _in_one_script(text: str) -> str:
    """Undo look-alike letters: write a word in the text's main script if all of its letters have twins there."""
    counts = {name: len(letters.findall(text)) for name, letters in _LOOK_ALIKE_SCRIPTS.items()}
    if sum(map(bool, counts.values())) < 2:
        return text
    script = max(counts, key=counts.__getitem__)

    def rewrite(word: regex.Match[str]) -> str:
        twins = [_twin(letter, script) for letter in word[0]]
        is_name_in_latin = script != "LATIN" and word[0].isascii()
        return "".join(twins) if all(twins) and not is_name_in_latin else word[0]

    return _WORD.sub(rewrite, text)


@lru_cache(maxsize=4096)
def _twin(letter: str, script: str) -> str:
    """The letter of this script that looks the same, by Unicode's list of confusables. Empty if there is none."""
    if categories.alias(letter) == script:
        return letter
    found = confusables.is_confusable(letter, preferred_aliases=[script]) or [{"homoglyphs": []}]
    twins = [homoglyph["c"] for homoglyph in found[0]["homoglyphs"]]
    return min((twin for twin in twins if len(twin) == 1 and categories.alias(twin) == script), default="")
