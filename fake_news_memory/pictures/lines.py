"""The lines of text in a picture, and what they say together."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ..claims.generic_words import is_distinctive
from ..claims.texts import Text
from ..claims.words import is_unspaced, terms_of

Frame = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture's width and height

# In heights of a line. Those of one paragraph are no farther apart, and differ no more in height.
MAX_LINE_GAP = 0.7
MIN_HEIGHT_RATIO = 0.7
# Beside the largest paragraph, a smaller one is a name, a date, a counter or a credit.
MIN_MAIN_AREA = 0.35


class Line(NamedTuple):
    text: str
    confidence: float
    frame: Frame

    @property
    def height(self) -> float:
        return self.frame[3] - self.frame[1]

    @property
    def area(self) -> float:
        return (self.frame[2] - self.frame[0]) * self.height


def as_json(lines: Sequence[Line]) -> str:
    return json.dumps(lines, ensure_ascii=False)


def from_json(stored: str | None) -> list[Line]:
    return [Line(text, confidence, tuple(frame)) for text, confidence, frame in json.loads(stored or "[]")]


def all_words(lines: Sequence[Line]) -> str:
    """A line of text for each paragraph."""
    return "\n".join(map(_joined, _paragraphs(lines)))


def main_words(lines: Sequence[Line]) -> str:
    """What the picture claims, without the small print that all screenshots of one site share. It may be nothing."""
    words = "\n".join(map(_joined, _main(_paragraphs(lines))))
    return words if _is_claim(words) else ""


def searched_words(lines: Sequence[Line]) -> str:
    """Its main words, and any other paragraph that could be a claim."""
    paragraphs = _paragraphs(lines)
    main = _main(paragraphs)
    words = "\n".join(_joined(one) for one in paragraphs if one in main or _is_claim(_joined(one)))
    return words if is_distinctive(Text(words).words) else ""


def prose_words(text: str) -> list[str]:
    """Its words, unless it is a row of dates and counters."""
    words = Text(text).words
    without_digits = [word for word in words if not any(map(str.isdigit, word))]
    return without_digits if len(without_digits) > 0.6 * len(words) else []


def kept_share(lines: Sequence[Line], others: Sequence[Line]) -> float:
    """How many of the main words of these lines the others have too. All, if there are no main words."""
    terms = set(terms_of(Text(main_words(lines)).plain))
    kept = terms.intersection(terms_of(Text(all_words(others)).plain))
    return len(kept) / len(terms) if terms else 1.0


def _paragraphs(lines: Sequence[Line]) -> list[list[Line]]:
    """The lines come from top to bottom, and each joins the latest paragraph that it continues."""
    paragraphs: list[list[Line]] = []
    for line in lines:
        continued = [paragraph for paragraph in paragraphs if _continues(line, paragraph)]
        if continued:
            continued[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _continues(line: Line, paragraph: list[Line]) -> bool:
    last = paragraph[-1]
    lower, higher = sorted([line.height, last.height])
    is_close = line.frame[1] - last.frame[3] <= MAX_LINE_GAP * lower
    is_in_its_column = any(line.frame[0] < other.frame[2] and other.frame[0] < line.frame[2] for other in paragraph)
    return is_close and is_in_its_column and lower >= MIN_HEIGHT_RATIO * higher


def _joined(paragraph: list[Line]) -> str:
    text = ""
    for line in paragraph:
        text += line.text if not text or is_unspaced(line.text) else f" {line.text}"
    return text


def _main(paragraphs: list[list[Line]]) -> list[list[Line]]:
    claims = [paragraph for paragraph in paragraphs if _is_claim(_joined(paragraph))]
    largest = max(claims or paragraphs, key=_area, default=[])
    return [
        paragraph
        for paragraph in paragraphs
        if _area(paragraph) >= MIN_MAIN_AREA * _area(largest) and _height(paragraph) >= 0.8 * _height(largest)
    ]


def _is_claim(text: str) -> bool:
    return is_distinctive(prose_words(text))


def _area(paragraph: list[Line]) -> float:
    return sum(line.area for line in paragraph)


def _height(paragraph: list[Line]) -> float:
    return max(line.height for line in paragraph)
