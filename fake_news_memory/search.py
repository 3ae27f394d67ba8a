"""Look posts up in the store: find their claims and pictures, judge the claims, and join both to verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Row

from torch import Tensor

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError

from .claims.judging import Judge
from .claims.reading import ClaimReader, TextHit
from .claims.texts import Text
from .decision import MAX_EVIDENCE, best_matches
from .encoders import MemoryEncoders
from .matches import Match, Query
from .pictures.describing import DescribedPicture, describe_pictures
from .pictures.finding import PictureFinder, PictureHit
from .posts import WrittenPost
from .store.verdict_store import VerdictStore


@dataclass
class Found:
    """What the store holds for one post, before its text is judged."""

    text: Text
    has_picture: bool
    problem: PostError | None = None  # Why its picture could not be read.
    claims: dict[int, TextHit] = field(default_factory=dict)
    pictures: dict[int, PictureHit] = field(default_factory=dict)
    verdicts: list[Row] = field(default_factory=list)
    is_disputing: bool = False

    def matches(self) -> list[Match]:
        query = Query(self.text, self.has_picture, self.is_disputing)
        return [
            Match(query, row, self.claims.get(row["claim"]), self.pictures.get(row["picture"])) for row in self.verdicts
        ]

    def evidence(self) -> list[Match]:
        return best_matches([match for match in self.matches() if match.is_cited])


class MemorySearch:
    def __init__(self, store: VerdictStore, encoders: MemoryEncoders) -> None:
        self.store = store
        self.encoders = encoders
        self.claims = ClaimReader(store.claims)
        self.pictures = PictureFinder(store.db)
        self.judge = Judge(encoders.embed_texts)

    def look_up(self, posts: Sequence[WrittenPost], at_least: int = 0) -> list[Found]:
        """With `at_least`, that many of the nearest claims are among the verdicts even if they do not match."""
        texts = {post.text: Text(post.text) for post in posts}
        vectors = self.encoders.embed_texts(part for text in texts.values() for part in text.parts)
        pictures = describe_pictures((post.picture for post in posts if post.picture), self.encoders.embed_pixels, True)
        found = self.find(posts, texts, vectors, pictures, at_least)
        self._judge(found)  # Outside any transaction, since it is slow and would hold up writers.
        return found

    def find(
        self,
        posts: Sequence[WrittenPost],
        texts: dict[str, Text],
        vectors: dict[str, Tensor],
        pictures: dict[Picture, DescribedPicture | PostError],
        at_least: int = 0,
    ) -> list[Found]:
        """The part of a look-up that runs no model. Each distinct text and picture is sought once."""
        claim_hits: dict[str, dict[int, TextHit]] = {}
        picture_hits: dict[Picture, dict[int, PictureHit]] = {}
        found = []
        for post in posts:
            one = Found(texts[post.text], post.picture is not None)
            with self.store.db.transaction():
                if post.text not in claim_hits:
                    claim_hits[post.text] = self.claims.hits(one.text, vectors, at_least)
                one.claims = claim_hits[post.text]
                if post.picture and isinstance(described := pictures[post.picture], PostError):
                    one.problem = described
                elif post.picture and isinstance(described, DescribedPicture):
                    if post.picture not in picture_hits:
                        picture_hits[post.picture] = self.pictures.matching(described, post.picture.digest)
                    one.pictures = picture_hits[post.picture]
                one.verdicts = self._verdicts_of(one)
            found.append(one)
        return found

    def nearest_by_picture(self, picture: Picture, count: int) -> list[tuple[Row, float]]:
        """The verdicts on the nearest stored pictures, whether or not those match, each with its cosine."""
        described = describe_pictures([picture], self.encoders.embed_pixels, to_look_up=True)[picture]
        if isinstance(described, PostError):
            raise described
        with self.store.db.transaction():
            cosines = self.pictures.nearest(described, count)
            return [
                (row, cosine) for number, cosine in cosines.items() for row in self.store.latest(count, picture=number)
            ]

    def _verdicts_of(self, found: Found) -> list[Row]:
        """Of each picture and claim, only the latest are read: a viral one has thousands."""
        rows = [row for picture in found.pictures for row in self.store.latest(MAX_EVIDENCE, picture=picture)]
        rows += [row for claim in found.claims for row in self.store.latest(MAX_EVIDENCE, claim=claim)]
        # A copy must be among them, however old it is.
        verbatim: list[int | None] = [claim for claim, hit in found.claims.items() if hit.is_verbatim]
        for claim in verbatim if found.text.words else [*verbatim, None]:
            for picture in [*found.pictures, None]:
                if claim or picture:
                    rows += self.store.latest(MAX_EVIDENCE, claim=claim, picture=picture)
        return list({row["id"]: row for row in rows}.values())

    def _judge(self, found: list[Found]) -> None:
        hits = {id(hit): hit for one in found for hit in one.claims.values()}.values()
        pairings = [(hit, hit.pairing) for hit in hits if hit.pairing]
        for (hit, _), relation in zip(
            pairings, self.judge.relations([pairing for _, pairing in pairings]), strict=True
        ):
            hit.relation = relation

        # A picture or a link says nothing of the words beside it, so those are read for a denial.
        sharing = [one for one in found if one.pictures or any(hit.shares_link for hit in one.claims.values())]
        pairs = [
            (one.text.plain, " ".join(hit.claim.plain for hit in one.claims.values() if hit.is_cited))
            for one in sharing
        ]
        for one, is_disputing in zip(sharing, self.judge.are_disputed(pairs), strict=True):
            one.is_disputing = is_disputing
