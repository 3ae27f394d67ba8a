"""A verdict that a post matched, and how the two stand to each other once text, links and picture are all weighed."""

from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Row
from typing import Any, NamedTuple

from .albums import AlbumMatch
from .claims.generic_words import is_distinctive
from .claims.judging import Relation
from .claims.links import is_wrapped
from .claims.reading import TextHit
from .claims.texts import Text
from .claims.wording import changed_words, has_same_marks, turns_a_no

SHOWN_FIELDS = ("title", "rating", "publisher", "note", "link", "date", "text", "added_by")


@dataclass(frozen=True)
class Query:
    """The post's side of a match.

    Args:
        has_picture: even one that could not be read.
        is_disputing: its text denies, questions or mocks the picture or link that it shares.
        has_image_text: its pictures have words, which could turn those of its text.
    """

    text: Text
    has_picture: bool
    is_disputing: bool = False
    has_image_text: bool = False


class WordsHit(NamedTuple):
    """A match of words that stand in a picture: the post's at `place`, or with no place the verdict's."""

    hit: TextHit
    said: Text  # The post's side.
    place: int | None


@dataclass(frozen=True)
class Match:
    query: Query
    verdict: Row
    text: TextHit | None
    picture: AlbumMatch | None
    words: WordsHit | None = None

    @property
    def label(self) -> str | None:
        return self.verdict["label"]

    @property
    def is_cited(self) -> bool:
        """Words that any post may have, such as "Wow!", need the same picture or link, if either has one."""
        if self.picture or self.words:
            return True
        if not (self.text and self.text.is_cited):
            return False
        is_generic = self.text.is_verbatim and not is_distinctive(self.text.claim.words) and not self._shares_a_link
        has_more = self.verdict["album"] or self.query.has_picture or self._claim.links or self.query.text.links
        return not (is_generic and has_more)

    @cached_property
    def relation(self) -> Relation:
        if self.is_verbatim:
            return self._relation_of_same_words()
        relation = self._relation_of_other_words()
        rests_on_no_words = self.pictures_concerned or (self.text and self.text.shares_link)
        if relation in (Relation.REPEATS, Relation.RELATED) and rests_on_no_words and self.query.is_disputing:
            relation = Relation.DISPUTES
        if relation != Relation.DISPUTES and self.picture and self.picture.is_changed:
            return Relation.DIFFERS
        if relation == Relation.DISPUTES and self.label != "fake" and self._shares_the_fact_check:
            return Relation.RELATED
        if relation == Relation.REPEATS and self.label == "real" and (self._changed_links() or self._has_swapped_words):
            return Relation.DIFFERS
        return relation

    @property
    def is_about_the_post(self) -> bool:
        """Whether the post says the verdict's claim or shows its picture, and does not dispute it."""
        if self.relation == Relation.DISPUTES or (self.is_verbatim and turns_a_no(self.query.text, self._claim)):
            return False
        if self._has_other_words:
            return False
        return self.is_verbatim or bool(self.picture) or self.relation == Relation.REPEATS

    @property
    def pictures_concerned(self) -> set[int]:
        """The places of the post's pictures that match, by their looks or their words."""
        places = set(self.picture.hits) if self.picture else set()
        if self.words and self.words.place is not None:
            places.add(self.words.place)
        return places

    @property
    def says_the_same(self) -> bool:
        """Whether the post's text is the verdict's, in these words or others, whatever its picture."""
        if self._changed_links():
            return False
        if self.is_verbatim or self.relation == Relation.REPEATS:
            return True
        differs_by_picture = self.picture and self.relation == Relation.DIFFERS and not self._has_swapped_words
        return bool(differs_by_picture and self.text and self.text.relation == Relation.REPEATS)

    @property
    def is_sure(self) -> bool:
        """A copy; or a fake's very words, with at most a call to share them, beside nothing that could turn them."""
        if self.relation == Relation.COPY:
            return self.label is not None
        if self.label != "fake" or self.relation != Relation.REPEATS or not self.text:
            return False
        has_its_words = (self.text.is_verbatim or self.text.is_passed_on) and is_distinctive(self.text.claim.words)
        could_be_turned = self.verdict["album"] or self.query.has_image_text
        may_have_other_picture = self.query.has_picture and could_be_turned and not self._has_same_picture
        return has_its_words and not may_have_other_picture and not self._changed_links()

    def rank(self) -> tuple:
        """Greater is better: an exact match, then one by picture and text, by picture, and by text; then the latest."""
        by_text = (self.text.is_verbatim, self.text.shares_link, round(self.text.rank_score, 3)) if self.text else ()
        if self.words and not self._has_text_match:
            by_text = (False, False, round(self.words.hit.rank_score, 3))
        is_by_both = self._has_text_match or bool(self.words)
        by_picture = (is_by_both, *self.picture.closeness) if self.picture else ()
        if self._has_other_words:  # A template that two cards share says less than their words do.
            by_picture = ()
        return self.relation == Relation.COPY, by_picture, by_text, self.verdict["date"], self.verdict["number"]

    def describe(self) -> dict[str, Any]:
        """As an entry of a result's "evidence"."""
        similarities = [self.picture.similarity] if self.picture else []
        if self.text and (self._has_text_match or not (self.picture or self.words)):
            similarities.append(self.text.similarity)
        kind = "both" if len(similarities) == 2 else "image" if self.picture else "text"
        if self.words and not similarities:
            kind = "image_text"
            similarities.append(self.words.hit.similarity)
        entry = _entry(self.verdict, self.relation, sum(similarities) / len(similarities), kind)
        if self.relation == Relation.DIFFERS:
            entry["differences"] = self._differences()
            entry["boxes"] = self.picture.boxes() if self.picture else []
        return entry

    def _relation_of_other_words(self) -> Relation:
        """By the texts, or else by the words in a picture. Those may be misread, so they never make a copy."""
        if self.text and self.text.is_cited and self.text.relation != Relation.RELATED:
            return self.text.relation
        if not self.words:
            return Relation.RELATED
        return Relation.REPEATS if self.words.hit.is_verbatim else self.words.hit.relation

    def _relation_of_same_words(self) -> Relation:
        """One link, comma or picture can turn a real post into a fake, so a real one must match in everything."""
        is_real = self.label == "real"
        if self._changed_links() and (is_real or self._claim.links):
            return Relation.DIFFERS
        if is_real and not has_same_marks(self.query.text, self._claim):
            return Relation.DIFFERS
        if turns_a_no(self.query.text, self._claim):
            return Relation.DIFFERS
        if self.picture and self.picture.is_changed:
            return Relation.DIFFERS
        if self.query.has_picture and not self._has_same_picture:
            return Relation.DIFFERS if is_real else Relation.REPEATS
        if self.picture and self.picture.lacks_some and not is_real:  # What is fake may be in the missing one.
            return Relation.REPEATS
        return Relation.REPEATS if self._changed_links() else Relation.COPY

    def _changed_links(self) -> list[str]:
        """The post's links that the verdict lacks. A platform's own short links count only against a real verdict."""
        added = self.query.text.links_beyond(self._claim)
        return sorted(link for link in added if self.label == "real" or not is_wrapped(link))

    def _differences(self) -> list[dict[str, str]]:
        differences = self.picture.differences() if self.picture else []
        if self.text and self.text.is_cited:
            differences += _changed_words(self.query.text, self.text)
        elif self.words and not self.picture:
            differences += _changed_words(self.words.said, self.words.hit)
        if links := self._changed_links():
            differences.append(
                {"verdict": " ".join(sorted(self._claim.links - self.query.text.links)), "post": " ".join(links)}
            )
        return differences

    @cached_property
    def _claim(self) -> Text:
        return self.text.claim if self.text else Text(self.verdict["text"])

    @property
    def is_verbatim(self) -> bool:
        """Two posts with no words have the same ones, if it is their pictures that match."""
        if self.text and self.text.is_verbatim:
            return True
        return bool(self.picture) and not self.query.text.words and not self._claim.words

    @property
    def _has_other_words(self) -> bool:
        """Whether it shows the verdict's picture, but with other words in place of the only ones that were judged."""
        is_reworded = self.picture and all(hit.is_reworded for hit in self.picture.hits.values())
        return bool(is_reworded and not self.verdict["text"] and not self.words)

    @property
    def _has_text_match(self) -> bool:
        return bool(self.text and self.text.is_cited)

    @property
    def _has_swapped_words(self) -> bool:
        return bool(self.text and self.text.pairing and self.text.pairing.has_swapped_words)

    @property
    def _has_same_picture(self) -> bool:
        """Whether each of the post's pictures is a copy of one of the verdict's."""
        return bool(self.picture and not self.picture.is_changed and not self.picture.others)

    @property
    def _shares_a_link(self) -> bool:
        return bool(self.query.text.links & self._claim.links)

    @property
    def _shares_the_fact_check(self) -> bool:
        return bool(self.text and self.text.relation == Relation.DISPUTES and not self.text.pairing)


def describe_unmatched(verdict: Row, similarity: float, kind: str) -> dict[str, Any]:
    """A search's entry for a verdict that is only among the nearest."""
    return _entry(verdict, Relation.RELATED, max(0.0, similarity), kind)


def _changed_words(said: Text, hit: TextHit) -> list[dict[str, str]]:
    sentence = hit.pairing.sentence if hit.pairing else said.plain
    words = said.words if sentence == said.plain else Text(sentence).words
    return changed_words(words, hit.claim.words)


def _entry(verdict: Row, relation: Relation, similarity: float, kind: str) -> dict[str, Any]:
    found = {"relation": relation.value, "similarity": round(similarity, 3), "match": kind}
    return {"id": verdict["id"], "label": verdict["label"], **found, **{name: verdict[name] for name in SHOWN_FIELDS}}
