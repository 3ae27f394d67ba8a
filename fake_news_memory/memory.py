"""A desk's verdicts, and the posts that they are about."""

import getpass
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from modeling_shared.encoders.feature_store import in_steps
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.post_error import PostError

from .claims.indexing import index_entries
from .claims.texts import Text
from .decision import UNREAD_PICTURE, decide
from .encoders import MemoryEncoders
from .fingerprints import Fingerprint, fingerprints_of
from .matches import Match, describe_unmatched
from .pictures.describing import describe_pictures
from .posts import WrittenPost
from .search import Found, MemorySearch
from .store.schema import claim_digest
from .store.verdict_store import Descriptions, StoredVerdict, VerdictStore
from .store.verdicts import Verdict

POSTS_PER_STEP = 64
CLAIMS_PER_STEP = 256

Evidence = list[dict[str, Any]]


class Memory:
    """A folder of verdicts. Several threads and processes may use one at once, and each sees the others' changes."""

    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.store = VerdictStore(folder, create)
        self.folder = self.store.folder
        self.encoders = MemoryEncoders()
        self.searcher = MemorySearch(self.store, self.encoders)
        self._models = threading.RLock()  # A tokenizer's settings change from call to call.

    def add(
        self, verdicts: Mapping[str, Any] | Iterable[object], replace: bool = False, by: str | None = None
    ) -> list[str]:
        """Store one verdict or many, all or none, and return their ids.

        Args:
            verdicts: each has "text", "image" or both, and a "label" or a "rating". It may have "id", "date", "note",
                "link", "title" and "publisher". Any other key is kept under "extra".
            replace: let a known id move to another post. On the same post, it always gets the new verdict.
            by: who adds them, for the history. By default, the user's login name.
        """
        checked = self._check([verdicts] if isinstance(verdicts, Mapping | str) else verdicts, replace)
        descriptions = Descriptions({}, {})
        with self._models:
            self._describe_missing(checked, replace, descriptions)  # The slow part, while others may write.
            with self.store.db.transaction(writing=True):
                self._describe_missing(checked, replace, descriptions)  # They may have removed what we counted on.
                self.store.write(checked, descriptions, replace, by or _login_name())
        return [verdict.id for verdict in checked]

    def remove(self, *ids: str) -> None:
        """Erase these verdicts and their history, and each text and picture that no other verdict has."""
        self.store.remove(map(str, ids))

    def get(self, id: str) -> StoredVerdict | None:
        """The verdict as it was given, with "added_by", "added_at" and its "thumbnail" (a JPEG's bytes)."""
        return self.store.get(str(id))

    def history(self, id: str) -> list[StoredVerdict]:
        """The verdicts that this id had before, oldest first, each also with "replaced_by" and "replaced_at"."""
        return self.store.history(str(id))

    def verdicts_on(self, text: str | None = None, image: object = None) -> list[StoredVerdict]:
        """Those on exactly this post."""
        post = WrittenPost.of(text, image)
        self._index_outdated()
        return self.store.verdicts_on(post, list(self.searcher.claims.finder.by_key(Text(post.text))))

    def match(self, text: str | None = None, image: object = None) -> Evidence:
        """The verdicts that a post matches, best first, as in a result's "evidence"."""
        return [match.describe() for match in self._look_up_one(WrittenPost.of(text, image)).evidence()]

    def search(self, text: str | None = None, image: object = None, k: int = 5) -> Evidence:
        """The `k` nearest verdicts, best first, whether or not they match. One that does not is "related"."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        post = WrittenPost.of(text, image)
        matches = sorted(self._look_up_one(post, at_least=k).matches(), key=Match.rank, reverse=True)
        entries = {match.verdict["id"]: match.describe() for match in matches}
        if post.picture and len(entries) < k:
            with self._models:
                for row, cosine in self.searcher.nearest_by_picture(post.picture, k):
                    entries.setdefault(row["id"], describe_unmatched(row, cosine, "image"))
        if len(entries) < k:  # The rest have nothing to compare it with, such as only a picture for its text.
            for row in self.store.latest(k):
                entries.setdefault(row["id"], describe_unmatched(row, 0.0, "image" if post.picture else "text"))
        return list(entries.values())[:k]

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[StoredVerdict]:
        return iter(self.store)

    def revise(self, items: Sequence[object], results: Sequence[dict[str, Any]]) -> None:
        """Give the pipeline's results their evidence. It reads what it can of each input, even if the model did not."""
        read = {number: _read_post(item) for number, item in enumerate(items) if isinstance(item, Mapping)}
        posts = {number: post for number, (post, _) in read.items() if post}
        for number, found in zip(posts, self.look_up(list(posts.values())), strict=True):
            result = results[number]
            problem = found.problem or read[number][1]
            found.has_picture = found.has_picture or problem is not None
            if problem and "error" not in result:
                result["warnings"].append(f"matched without its picture: {problem}")
            if matches := found.evidence():
                result["evidence"] = [match.describe() for match in matches]
                result.update(decide(matches, result["fake_probability"]))
                if "error" in result:
                    result["warnings"].append(f"the memory alone decided: {result.pop('error')}")
                    if problem:
                        result.update(unsure=True, unsure_reason=UNREAD_PICTURE)

    def look_up(self, posts: Sequence[WrittenPost], at_least: int = 0) -> Iterator[Found]:
        self._index_outdated()
        for step in in_steps(posts, POSTS_PER_STEP):
            with self._models:
                found = self.searcher.look_up(step, at_least)
            yield from found

    def fingerprints(self, posts: Sequence[WrittenPost]) -> list[Fingerprint]:
        """By which to tell cheaply which posts a new verdict could concern."""
        with self._models:
            return fingerprints_of(posts, self.encoders)

    def share_encoders(self, encoders: FrozenEncoders, processor: PostProcessor) -> None:
        """Use a model's text encoder where it is the memory's own, and not a second copy."""
        self.encoders.borrow(encoders, processor)

    def _look_up_one(self, post: WrittenPost, at_least: int = 0) -> Found:
        (found,) = self.look_up([post], at_least)
        if found.problem:
            raise found.problem
        return found

    def _check(self, given: Iterable[object], replace: bool) -> list[Verdict]:
        verdicts = []
        by_id: dict[str, Verdict] = {}
        for number, item in enumerate(given):
            try:
                verdict = Verdict.of(item)
                self.store.effect_of(verdict, replace)  # A taken id is refused now, not after the encoding.
            except PostError as error:
                raise PostError(f"verdict {number}: {error}") from None
            if by_id.setdefault(verdict.id, verdict) != verdict:
                raise PostError(
                    f"two different verdicts have the id {verdict.id!r} (or no id, and one post); give each its own"
                )
            verdicts.append(verdict)
        return verdicts

    def _describe_missing(self, verdicts: Sequence[Verdict], replace: bool, descriptions: Descriptions) -> None:
        """Run the encoders on the pictures and claims that neither the store nor `descriptions` has."""
        pictures = {verdict.post.picture: verdict.id for verdict in verdicts if verdict.post.picture}
        new_pictures = [
            picture
            for picture in pictures
            if picture.digest not in descriptions.pictures and not self.store.picture_number(picture.digest)
        ]
        for step in in_steps(new_pictures, POSTS_PER_STEP):
            for picture, described in describe_pictures(step, self.encoders.embed_pixels, to_look_up=False).items():
                if isinstance(described, PostError):
                    raise PostError(f"verdict {pictures[picture]}: {described}")
                descriptions.pictures[picture.digest] = described.stored()

        claims = {claim_digest(*claim): claim for claim in (self.store.claim_of(one, replace) for one in verdicts)}
        new_digests = [
            digest for digest in claims if digest not in descriptions.claims and not self.store.claims.has(digest)
        ]
        for digests in in_steps(new_digests, CLAIMS_PER_STEP):
            entries = index_entries([claims[digest] for digest in digests], self.encoders.embed_texts)
            descriptions.claims.update(zip(digests, entries, strict=True))

    def _index_outdated(self) -> None:
        """After an upgrade, index the stored claims again. Each step is kept, so a stopped run goes on."""
        while rows := self.store.claims.outdated(CLAIMS_PER_STEP):
            with self._models:
                entries = index_entries(
                    [(row["text"], row["title"], row["link"]) for row in rows], self.encoders.embed_texts
                )
            with self.store.db.transaction(writing=True):
                for row, entry in zip(rows, entries, strict=True):
                    if self.store.db.rows("SELECT 1 FROM claims WHERE number = ?", row["number"]):  # Unless removed.
                        self.store.claims.put(row["number"], entry)


def _read_post(item: Mapping[str, Any]) -> tuple[WrittenPost | None, PostError | None]:
    """An input's post, without its picture if that cannot be read; and why it cannot."""
    problem = None
    for image in (item.get("image"), None):
        try:
            return WrittenPost.of(item.get("text"), image), problem
        except ValueError as error:  # The pipeline's PostError is another class where a checkpoint's own code runs.
            problem = problem or PostError(error)
    return None, problem


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
