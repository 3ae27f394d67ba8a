"""What the store holds for one post, and the matches that come of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Row

from modeling_shared.posts.post_error import PostError

from .albums import AlbumMatch
from .claims.judging import Relation
from .claims.reading import TextHit
from .claims.texts import Text
from .matches import Match, Query, WordsHit
from .pictures.finding import PictureHit
from .store.verdict_store import joined_words

MAX_EVIDENCE = 10


@dataclass
class FoundForPicture:
    """One of the post's pictures: all of its words, those searched for, and the pictures and claims that match."""

    image_text: str = ""
    words: Text = field(default_factory=lambda: Text(""))
    pictures: dict[int, PictureHit] = field(default_factory=dict)
    claims: dict[int, TextHit] = field(default_factory=dict)


@dataclass
class Found:
    """
    Args:
        claims: those that its text matches, by number.
        problems: why some of its pictures could not be read.
        albums: for each of the verdicts' albums, its pictures' "number" and "claim".
    """

    text: Text
    claims: dict[int, TextHit]
    pictures: list[FoundForPicture]
    problems: list[PostError]
    verdicts: list[Row] = field(default_factory=list)
    albums: dict[int | None, list[Row]] = field(default_factory=dict)
    is_disputing: bool = False

    @property
    def image_text(self) -> str | None:
        return joined_words(picture.image_text for picture in self.pictures)

    def matches(self) -> list[Match]:
        query = Query(self.text, bool(self.pictures), self.is_disputing, bool(self.image_text))
        return [self._match(query, verdict) for verdict in self.verdicts]

    def evidence(self) -> list[Match]:
        """Best first. Where the verdicts conflict, both labels are among them."""
        ranked = sorted((match for match in self.matches() if match.is_cited), key=Match.rank, reverse=True)
        best = ranked[:MAX_EVIDENCE]
        missing = [match for match in ranked if match.label and match.label not in {shown.label for shown in best}]
        return [*best[:-1], missing[0]] if missing else best

    def _match(self, query: Query, verdict: Row) -> Match:
        album = self.albums[verdict["album"]]
        shown = AlbumMatch.of([picture.pictures for picture in self.pictures], [row["number"] for row in album])
        words = self._words_hit(verdict, album)
        return Match(query, verdict, self.claims.get(verdict["claim"]), shown, words)

    def _words_hit(self, verdict: Row, album: Sequence[Row]) -> WordsHit | None:
        """The strongest match of words, of those in which a picture has one side or both."""
        sides: list[tuple[Text, int | None, dict[int, TextHit]]] = [(self.text, None, self.claims)]
        sides += [(picture.words, place, picture.claims) for place, picture in enumerate(self.pictures)]
        hits = []
        for said, place, claims in sides:
            # A stored picture's words may be a sign in its background, so a shared subject is not enough.
            own = [claims[row["claim"]] for row in album if row["claim"] in claims]
            own = [hit for hit in own if hit.relation != Relation.RELATED]
            if place is not None and verdict["claim"] in claims:
                own.append(claims[verdict["claim"]])
            hits += [WordsHit(hit, said, place) for hit in own if hit.is_cited]
        return max(hits, key=lambda one: (one.hit.relation != Relation.RELATED, one.hit.rank_score), default=None)
