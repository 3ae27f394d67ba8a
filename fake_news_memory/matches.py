"""A verdict that a post matched, and how the two stand to each other once text, links and picture are all weighed."""

from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Row
from typing import Any

from .claims.generic_words import is_distinctive
from .claims.judging import Relation
from .claims.links import is_wrapped
from .claims.reading import TextHit
from .claims.texts import Text
from .claims.wording import changed_words, has_same_marks, turns_a_no
from .pictures.finding import PictureHit

SHOWN_FIELDS = ("title", "rating", "publisher", "note", "link", "date", "text")


@dataclass(frozen=True)
class Query:
    """The post's side of a match.

    Args:
        has_picture: even one that could not be read.
        is_disputing: its text denies, questions or mocks the picture or link that it shares.
    """

    text: Text
    has_picture: bool
    is_disputing: bool = False


@dataclass(frozen=True)
class Match:
    query: Query
    verdict: Row
    text: TextHit | None
    picture: PictureHit | None

    @property
    def label(self) -> str | None:
        return self.verdict["label"]

    @property
    def is_cited(self) -> bool:
        """Words that any post may have, such as "Wow!", need the same picture or link, if either has one."""
        if self.picture:
            return True
        if not (self.text and self.text.is_cited):
            return False
        is_generic = self.text.is_verbatim and not is_distinctive(self.text.claim.words) and not self._shares_a_link
        has_more = self.verdict["picture"] or self.query.has_picture or self._claim.links or self.query.text.links
        return not (is_generic and has_more)

    @cached_property
    def relation(self) -> Relation:
        if self.is_verbatim:
            return self._relation_of_same_words()
        relation = self.text.relation if self.text and self.text.is_cited else Relation.RELATED
        rests_on_no_words = self.picture or (self.text and self.text.shares_link)
        if relation in (Relation.REPEATS, Relation.RELATED) and rests_on_no_words and self.query.is_disputing:
            relation = Relation.DISPUTES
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
        return self.is_verbatim or bool(self.picture) or self.relation == Relation.REPEATS

    @property
    def says_the_same(self) -> bool:
        """Whether the post's text is the verdict's, in these words or others, whatever its picture."""
        return not self._changed_links() and (self.is_verbatim or self.relation == Relation.REPEATS)

    @property
    def is_sure(self) -> bool:
        """A copy; or a fake's very words, with at most a call to share them, beside nothing that could turn them."""
        if self.relation == Relation.COPY:
            return self.label is not None
        if self.label != "fake" or self.relation != Relation.REPEATS or not self.text:
            return False
        has_its_words = (self.text.is_verbatim or self.text.is_passed_on) and is_distinctive(self.text.claim.words)
        may_have_other_picture = self.query.has_picture and self.verdict["picture"] and not self._has_same_picture
        return has_its_words and not may_have_other_picture and not self._changed_links()

    def rank(self) -> tuple:
        """Greater is better: an exact match, then one by picture and text, by picture, and by text; then the latest."""
        by_text = (self.text.is_verbatim, self.text.shares_link, round(self.text.rank_score, 3)) if self.text else ()
        by_picture = (self._has_text_match, round(self.picture.similarity, 2)) if self.picture else ()
        return self.relation == Relation.COPY, by_picture, by_text, self.verdict["date"], self.verdict["number"]

    def describe(self) -> dict[str, Any]:
        """As an entry of a result's "evidence"."""
        similarities = [self.picture.similarity] if self.picture else []
        if self.text and (self._has_text_match or not self.picture):
            similarities.append(self.text.similarity)
        kind = "both" if len(similarities) == 2 else "image" if self.picture else "text"
        entry = _entry(self.verdict, self.relation, sum(similarities) / len(similarities), kind)
        if self.relation == Relation.DIFFERS:
            entry["differences"] = self._differences()
        return entry

    def _relation_of_same_words(self) -> Relation:
        """One link, comma or picture can turn a real post into a fake, so a real one must match in everything."""
        is_real = self.label == "real"
        if self._changed_links() and (is_real or self._claim.links):
            return Relation.DIFFERS
        if is_real and not has_same_marks(self.query.text, self._claim):
            return Relation.DIFFERS
        if turns_a_no(self.query.text, self._claim):
            return Relation.DIFFERS
        if self.query.has_picture and not self._has_same_picture:
            return Relation.DIFFERS if is_real else Relation.REPEATS
        return Relation.REPEATS if self._changed_links() else Relation.COPY

    def _changed_links(self) -> list[str]:
        """The post's links that the verdict lacks. A platform's own short links count only against a real verdict."""
        added = self.query.text.links_beyond(self._claim)
        return sorted(link for link in added if self.label == "real" or not is_wrapped(link))

    def _differences(self) -> list[dict[str, str]]:
        sentence = self.text.pairing.sentence if self.text and self.text.pairing else None
        is_one_sentence = sentence is None or sentence == self.query.text.plain
        words = self.query.text.words if is_one_sentence else Text(sentence or "").words
        differences = changed_words(words, self._claim.words)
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
    def _has_text_match(self) -> bool:
        return bool(self.text and self.text.is_cited)

    @property
    def _has_swapped_words(self) -> bool:
        return bool(self.text and self.text.pairing and self.text.pairing.has_swapped_words)

    @property
    def _has_same_picture(self) -> bool:
        return bool(self.picture and self.picture.is_same)

    @property
    def _shares_a_link(self) -> bool:
        return bool(self.query.text.links & self._claim.links)

    @property
    def _shares_the_fact_check(self) -> bool:
        return bool(self.text and self.text.relation == Relation.DISPUTES and not self.text.pairing)


def describe_unmatched(verdict: Row, similarity: float, kind: str) -> dict[str, Any]:
    """A search's entry for a verdict that is only among the nearest."""
    return _entry(verdict, Relation.RELATED, max(0.0, similarity), kind)


def _entry(verdict: Row, relation: Relation, similarity: float, kind: str) -> dict[str, Any]:
    found = {"relation": relation.value, "similarity": round(similarity, 3), "match": kind}
    return {"id": verdict["id"], "label": verdict["label"], **found, **{name: verdict[name] for name in SHOWN_FIELDS}}
