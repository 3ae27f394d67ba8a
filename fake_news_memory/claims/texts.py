"""A post's or a verdict's text, read once for every use."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

from .links import cut_links_in, links_in
from .normalising import normalise
from .passages import Passage, passages_of
from .words import spelled_out, words_of

# A retweet that is cut short keeps at least this many of the original's first words.
OPENING_WORDS = 12


@dataclass(frozen=True)
class Text:
    written: str

    @cached_property
    def normalised(self) -> str:
        return normalise(self.written)

    @cached_property
    def plain(self) -> str:
        """For the models: with no retweet's credit, and with hashtags as words."""
        return spelled_out(self.normalised)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words_of(self.normalised)

    @cached_property
    def links(self) -> frozenset[str]:
        return links_in(self.written)

    @cached_property
    def passages(self) -> list[Passage]:
        lines = self.written.splitlines()
        return passages_of([spelled_out(normalise(line)) for line in lines] if len(lines) > 1 else [self.plain])

    @property
    def parts(self) -> list[str]:
        """What is embedded: each passage, and each of its sentences."""
        return [part for passage in self.passages for part in (passage.text, *passage.sentences)]

    @property
    def is_cut_short(self) -> bool:
        return self.normalised.startswith("RT @") and self.written.rstrip().endswith(("…", "..."))

    def links_beyond(self, other: "Text") -> frozenset[str]:
        """Those that the other text lacks. One that was cut short needs only to open one of the other's."""
        theirs = other.links | cut_links_in(other.written)
        cut = {start for start in cut_links_in(self.written) if not any(link.startswith(start) for link in theirs)}
        return self.links - theirs | cut

    def words_after_mentions(self) -> tuple[str, ...]:
        """A reply opens with the names of those that it answers."""
        return tuple(dropwhile(lambda word: word.startswith("@"), self.words))

    def stored_keys(self) -> set[str]:
        """Under which a verdict with this text is found by a copy, or by a post that shares a link."""
        keys = {link_key(link) for link in self.links}
        if self.words:
            keys.add(_key("words", self.words))
        if len(self.words) > OPENING_WORDS:
            keys.add(_key("opening", self.words[:OPENING_WORDS]))
        return keys

    def sought_keys(self) -> set[str]:
        keys = {link_key(link) for link in self.links}
        keys |= {_key("words", words) for words in (self.words, self.words_after_mentions()) if words}
        if self.is_cut_short:
            keys.add(_key("opening", self.words[:OPENING_WORDS]))
        return keys


def link_key(link: str) -> str:
    return _key("link", (link,))


def _key(kind: str, parts: tuple[str, ...]) -> str:
    return hashlib.sha256(" ".join([kind, *parts]).encode()).hexdigest()[:24]
