"""Which stored claims a post's text is about, and what is known of each before it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from ..store.claim_index import ClaimIndex
from .finding import Candidate, ClaimFinder
from .generic_words import is_distinctive
from .judging import SAME_MEANING_COSINE, Pairing, Relation
from .likeness import FEATURES
from .links import is_home_page, links_in
from .texts import Text
from .wording import has_same_words, only_passes_on, quotes

# The chance that a post is about a claim, from which the claim is cited. It was set on training posts.
MIN_CHANCE = 0.17
# Below both of these, the judge finds more than a related subject about once in 20 times, which is not worth its cost.
MIN_JUDGED_CHANCE = 0.3
MIN_JUDGED_COSINE = 0.65
MOST_CITED = 5
MOST_JUDGED = 2


@dataclass
class TextHit:
    """
    Args:
        is_cited: False for a claim that is only among the nearest.
        is_verbatim: the post has the claim's words and no others.
        is_passed_on: it has them, with nothing else but a call to share.
        pairing: what the judge has still to decide.
    """

    claim: Text
    relation: Relation = Relation.RELATED
    rank_score: float = float("-inf")
    similarity: float = 0.0
    is_cited: bool = False
    is_verbatim: bool = False
    is_passed_on: bool = False
    shares_link: bool = False
    pairing: Pairing | None = None


class ClaimReader:
    def __init__(self, index: ClaimIndex) -> None:
        self.index = index
        self.finder = ClaimFinder(index)

    def hits(self, post: Text, vectors: Mapping[str, Tensor] | None, at_least: int = 0) -> dict[int, TextHit]:
        """By claim's number: those to cite, and with `at_least` that many of the nearest in any case.

        With no `vectors`, only its copies and those that share a link are sought.
        """
        hits = {number: self._by_key(post, number) for number in self.finder.by_key(post)}
        hits = {number: hit for number, hit in hits.items() if hit.is_cited}
        verbatim_are_fake = [self.index.is_fake(number) for number, hit in hits.items() if hit.is_verbatim]
        nearest = [] if vectors is None else self.finder.nearest(post, vectors, at_least)
        for place, candidate in enumerate(nearest[: max(MOST_CITED, at_least)]):
            hit = hits.get(candidate.claim) or TextHit(Text(self.index.claim(candidate.claim)["text"]))
            hit.rank_score = candidate.rank_score
            if not hit.is_verbatim:
                hit.similarity = _cosine(candidate)
                if place < MOST_CITED and _is_about(post, hit.claim, candidate):
                    is_judged = self._is_worth_judging(candidate.claim, place, verbatim_are_fake)
                    _cite(hit, post, candidate, is_judged)
            if hit.is_cited or place < at_least:
                hits[candidate.claim] = hit
        return hits

    def _is_worth_judging(self, claim: int, place: int, verbatim_are_fake: list[bool]) -> bool:
        """Where the post has a stored claim's very words, only a fake that it also repeats could change its result."""
        if not verbatim_are_fake:
            return place < MOST_JUDGED
        return place <= MOST_JUDGED and not any(verbatim_are_fake) and self.index.is_fake(claim)

    def _by_key(self, post: Text, number: int) -> TextHit:
        row = self.index.claim(number)
        claim = Text(row["text"])
        shared_links = post.links & claim.links
        if post.links & links_in(row["link"] or "") - claim.links:  # It shares the fact-check itself.
            return TextHit(claim, Relation.DISPUTES, is_cited=True)
        if has_same_words(post, claim) and (claim.words or shared_links):
            return TextHit(claim, Relation.COPY, similarity=1.0, is_cited=True, is_verbatim=True)
        if not shared_links:
            return TextHit(claim)
        is_page = not all(map(is_home_page, shared_links))
        return TextHit(claim, Relation.REPEATS if is_page else Relation.RELATED, is_cited=True, shares_link=True)


def _is_about(post: Text, claim: Text, candidate: Candidate) -> bool:
    is_near = candidate.chance >= MIN_CHANCE or _cosine(candidate) >= SAME_MEANING_COSINE
    is_near = is_near or (candidate.features[FEATURES.index("text_coverage")] > 0.5 and quotes(post, claim))
    # A verdict with only a picture and a title has no words, and is found by that title.
    return is_near and is_distinctive(post.words) and (not claim.words or is_distinctive(claim.words))


def _cite(hit: TextHit, post: Text, candidate: Candidate, is_judged: bool) -> None:
    hit.is_cited = True
    if hit.relation == Relation.DISPUTES or not hit.claim.words:
        return
    if only_passes_on(post, hit.claim):
        hit.relation = Relation.REPEATS
        hit.is_passed_on = True
    elif is_judged:
        pairing = Pairing(post, hit.claim, candidate.passage.text, candidate.sentence, candidate.chance, hit.similarity)
        if pairing.is_strong or pairing.cosine >= MIN_JUDGED_COSINE or pairing.chance >= MIN_JUDGED_CHANCE:
            hit.pairing = pairing


def _cosine(candidate: Candidate) -> float:
    return min(1.0, max(0.0, float(candidate.features[FEATURES.index("sentence_cosine")])))
