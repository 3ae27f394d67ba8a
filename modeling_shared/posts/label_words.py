"""The words for fake and real that mean the same in every dataset."""

import re
import unicodedata

from .post import FAKE, REAL, UNLABELLED

LABEL_WORDS = {
    **dict.fromkeys(["fake", "fakenews", "rumour", "rumor", "rumours", "rumors", "hoax", "谣言", "假", "虚假"], FAKE),
    **dict.fromkeys(["real", "realnews", "genuine", "notfake", "非谣言", "真", "真实"], REAL),
    **dict.fromkeys(["nonrumour", "nonrumor", "nonrumours", "nonrumors"], REAL),
    **dict.fromkeys(["-1", "unlabelled", "unlabeled"], UNLABELLED),
}


def spelling_of(value: object) -> str:
    """Without the differences that do not count: case, spaces, hyphens, and the ".0" of a number."""
    text = unicodedata.normalize("NFKC", str(value).strip()[:200]).casefold()
    if re.fullmatch(r"-?\d+(\.\d*)?", text):
        return re.sub(r"\.0*$", "", text)
    return re.sub(r"[\s_.-]+", "", text)
