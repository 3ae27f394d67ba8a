"""Look posts up in the store: find their claims and pictures, judge the claims, and join both to verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from torch import Tensor

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import clean_text
from modeling_shared.posts.post_error import PostError

from .claims.judging import Judge
from .claims.reading import ClaimReader, TextHit
from .claims.screening import ClaimScreen
from .claims.texts import Text
from .encoders import MemoryEncoders, Seen
from .found import MAX_EVIDENCE, Found, FoundForPicture
from .pictures.describing import Described, DescribedPicture
from .pictures.finding import PictureFinder, PictureHit
from .pictures.lines import all_words, searched_words
from .posts import WrittenPost
from .store.verdict_store import VerdictStore


@dataclass
class Encoded:
    """What the encoders made of some posts. `texts` and `vectors` cover their pictures' words too.

    `far` are the texts that are near no claim, and have no vectors.
    """

    texts: Mapping[str, Text]
    vectors: Mapping[str, Tensor]
    pictures: Described
    far: set[str]


class MemorySearch:
    def __init__(self, store: VerdictStore, encoders: MemoryEncoders) -> None:
        self.store = store
        self.encoders = encoders
        self.claims = ClaimReader(store.claims)
        self.screen = ClaimScreen(self.claims.finder)
        self.pictures = PictureFinder(store.pictures)
        self.judge = Judge(encoders.embed_texts)

    def look_up(self, posts: Sequence[WrittenPost], at_least: int = 0, seen: Seen | None = None) -> list[Found]:
        """With `at_least`, that many of the nearest claims are among the verdicts even if they do not match."""
        found = self.find(posts, self.encode(posts, seen, is_screened=not at_least), at_least)
        self._judge(found)  # Outside any transaction, since it is slow and would hold up writers.
        return found

    def encode(self, posts: Sequence[WrittenPost], seen: Seen | None = None, is_screened: bool = True) -> Encoded:
        seen = seen or Seen()
        all_pictures = [picture for post in posts for picture in post.pictures]
        pictures = self.encoders.describe(all_pictures, to_look_up=True, thumbnails=seen.thumbnails)
        read = [searched_words(one.reading.lines) for one in pictures.values() if isinstance(one, DescribedPicture)]
        texts = {text: Text(text) for text in (*read, *(post.text for post in posts))}
        short = {
            post.text: clean_text(post.text) for post in posts if is_screened and _can_be_screened(texts[post.text])
        }
        vectors = self.encoders.embed_texts(short.values(), known=seen.vectors)
        with self.store.db.transaction():
            far = self.screen.far({texts[written]: vectors[cleaned] for written, cleaned in short.items()}) - set(read)
        parts = [part for written, text in texts.items() if written not in far for part in text.parts]
        return Encoded(texts, self.encoders.embed_texts(parts, known=vectors), pictures, far)

    def find(self, posts: Sequence[WrittenPost], encoded: Encoded, at_least: int = 0) -> list[Found]:
        """The part of a look-up that runs no model. Each distinct text and picture is sought once."""
        claim_hits: dict[str, dict[int, TextHit]] = {}
        for_picture: dict[Picture, FoundForPicture] = {}
        readable = {picture: one for picture, one in encoded.pictures.items() if isinstance(one, DescribedPicture)}
        picture_hits = self.pictures.matching(readable)
        found = []
        for post in posts:
            text = encoded.texts[post.text]
            with self.store.db.transaction():
                if post.text not in claim_hits:
                    vectors = None if post.text in encoded.far else encoded.vectors
                    claim_hits[post.text] = self.claims.hits(text, vectors, at_least)
                for picture in set(post.pictures) - for_picture.keys():
                    for_picture[picture] = self._find_picture(picture, encoded, picture_hits.get(picture, {}))
                outcomes = [encoded.pictures[one] if isinstance(one, Picture) else one for one in post.given]
                problems = [outcome for outcome in outcomes if isinstance(outcome, PostError)]
                pictures = [for_picture[one] if isinstance(one, Picture) else FoundForPicture() for one in post.given]
                one = Found(text, claim_hits[post.text], pictures, problems)
                one.verdicts = self._verdicts_of(one)
                albums = {verdict["album"] for verdict in one.verdicts}
                one.albums = {album: self.store.pictures.in_album(album, "number, claim") for album in albums}
            found.append(one)
        return found

    def nearest_by_picture(self, pictures: Sequence[Picture], count: int) -> list[tuple[Row, float]]:
        """The verdicts on the nearest stored pictures, whether or not those match, each with its cosine."""
        found = []
        for described in self.encoders.describe(pictures, to_look_up=True).values():
            if isinstance(described, PostError):
                raise described
            with self.store.db.transaction():
                for number, cosine in self.pictures.nearest(described, count).items():
                    albums = self.store.pictures.albums_with([number])
                    found += [(row, cosine) for album in albums for row in self.store.latest(count, album=album)]
        return sorted(found, key=lambda pair: -pair[1])

    def _find_picture(self, picture: Picture, encoded: Encoded, hits: dict[int, PictureHit]) -> FoundForPicture:
        described = encoded.pictures[picture]
        if isinstance(described, PostError):
            return FoundForPicture()
        lines = described.reading.lines
        found = FoundForPicture(all_words(lines), encoded.texts[searched_words(lines)], hits)
        if found.words.written:
            found.claims = self.claims.hits(found.words, encoded.vectors)
            # Two matching pictures' words have been compared already, and need no judge.
            for claim in self.store.pictures.own_claims(found.pictures):
                found.claims.pop(claim, None)
        return found

    def _verdicts_of(self, found: Found) -> list[Row]:
        """Of each album and claim, only the latest are read: a viral one has thousands."""
        claims = {*found.claims, *(claim for picture in found.pictures for claim in picture.claims)}
        shown = {number for picture in found.pictures for number in picture.pictures}
        if not (claims or shown):
            return []
        albums = self.store.pictures.albums_with(shown)
        by_words = self.store.pictures.albums_with(self.store.pictures.with_claims(claims))
        rows = [row for album in {*albums, *by_words} for row in self.store.latest(MAX_EVIDENCE, album=album)]
        rows += [row for claim in claims for row in self.store.latest(MAX_EVIDENCE, claim=claim)]
        # A copy must be among them, however old it is.
        verbatim: list[int | None] = [claim for claim, hit in found.claims.items() if hit.is_verbatim]
        for claim in verbatim if found.text.words else [*verbatim, None]:
            for album in [*albums, None]:
                if claim or album:
                    rows += self.store.latest(MAX_EVIDENCE, claim=claim, album=album)
        return list({row["id"]: row for row in rows}.values())

    def _judge(self, found: list[Found]) -> None:
        all_claims = [claims for one in found for claims in (one.claims, *(picture.claims for picture in one.pictures))]
        hits = {id(hit): hit for claims in all_claims for hit in claims.values()}.values()
        pairings = [(hit, hit.pairing) for hit in hits if hit.pairing]
        relations = self.judge.relations([pairing for _, pairing in pairings])
        for (hit, _), relation in zip(pairings, relations, strict=True):
            hit.relation = relation

        # A picture or a link says nothing of the words beside it, so those are read for a denial.
        sharing = [one for one in found if _shares_a_picture_or_link(one)]
        pairs = [
            (one.text.plain, " ".join(hit.claim.plain for hit in one.claims.values() if hit.is_cited))
            for one in sharing
        ]
        for one, is_disputing in zip(sharing, self.judge.are_disputed(pairs), strict=True):
            one.is_disputing = is_disputing


def _can_be_screened(text: Text) -> bool:
    """Not a long post, whose one vector would drown a claim, nor one that is written in disguise."""
    if not (text.words and len(text.passages) == 1):
        return False
    cleaned = clean_text(text.written)
    return cleaned.isascii() or sum(word in cleaned.casefold() for word in text.words) > 0.7 * len(text.words)


def _shares_a_picture_or_link(found: Found) -> bool:
    shares_link = any(hit.shares_link for hit in found.claims.values())
    return shares_link or any(picture.pictures or picture.claims for picture in found.pictures)
