"""A long post is read in passages, since one vector would drown a claim that is a small part of it."""

import textwrap
from typing import NamedTuple

import regex

PASSAGE_CHARACTERS = 400
MIN_SENTENCE_CHARACTERS = 25
_SENTENCE_END = regex.compile(r"(?<=\w\w[.!?…।]{1,3}[\"')]?)\s+|(?<=[。!?])(?=\p{Han}|\p{Hiragana}|\p{Katakana})")


class Passage(NamedTuple):
    text: str
    sentences: list[str]  # Those that could hold a claim on their own. Empty where the passage is one sentence.


def passages_of(paragraphs: list[str]) -> list[Passage]:
    """Runs of whole sentences, of about PASSAGE_CHARACTERS at most."""
    sentences = [
        piece
        for paragraph in paragraphs
        for sentence in _SENTENCE_END.split(paragraph)
        for piece in textwrap.wrap(sentence, PASSAGE_CHARACTERS)
    ]
    runs: list[list[str]] = []
    for sentence in sentences:
        if runs and sum(map(len, runs[-1])) + len(sentence) <= PASSAGE_CHARACTERS:
            runs[-1].append(sentence)
        else:
            runs.append([sentence])
    return [Passage(" ".join(run), _own_sentences(run)) for run in runs]


def _own_sentences(run: list[str]) -> list[str]:
    # In bytes, since a Chinese character says as much as three letters.
    return [sentence for sentence in run if len(sentence.encode()) >= MIN_SENTENCE_CHARACTERS] if len(run) > 1 else []
