"""A desk's verdicts, and the posts that they are about."""

import dataclasses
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
from .decision import revise_result
from .encoders import MemoryEncoders, Seen
from .found import Found
from .matches import describe_unmatched
from .posts import Thumbnail, WrittenPost
from .search import MemorySearch
from .store.schema import claim_digest
from .store.verdict_store import Descriptions, StoredVerdict, VerdictStore
from .store.verdicts import Verdict
from .upgrading import CLAIMS_PER_STEP, index_outdated_claims, read_unread_pictures

POSTS_PER_STEP = 128

Evidence = list[dict[str, Any]]


class Memory:
    """A folder of verdicts. Several threads and processes may use one at once, and each sees the others' changes."""

    new_seen = Seen  # For the pipeline, which may not import this package.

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
            verdicts: each has "text", "image" (one or a list) or both, and a "label" or a "rating". It may have "id",
                "date", "note", "link", "title" and "publisher". Any other key is kept under "extra".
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

    def edit(self, id: str, changes: Mapping[str, Any], by: str | None = None) -> None:
        """Change some of a verdict's fields. As it was, it goes into the history."""
        self.add(self.store.as_given(id) | dict(changes), replace=True, by=by)

    def withdraw(self, id: str, by: str | None = None) -> None:
        """Stop citing a verdict, and keep it in the history."""
        self.store.withdraw(id, by or _login_name())

    def restore(self, id: str, place: int = -1, by: str | None = None) -> None:
        """Put back the verdict at this place in `history(id)`."""
        given = self.store.as_given(id, place)
        self.add([dataclasses.replace(Verdict.of(given), added_by=given["added_by"])], replace=True, by=by)

    def remove(self, *ids: str) -> None:
        """Erase these verdicts and their history, and each text and picture that no other verdict has."""
        self.store.remove(map(str, ids))

    def get(self, id: str) -> StoredVerdict | None:
        """The verdict as it was given, with "added_by", "added_at", "image_text" and "thumbnails" (JPEGs)."""
        return self.store.get(str(id))

    def history(self, id: str) -> list[StoredVerdict]:
        """The verdicts that this id had before, oldest first, each also with "replaced_by" and "replaced_at"."""
        return self.store.history(str(id))

    def verdicts_on(self, text: str | None = None, image: object = None) -> list[StoredVerdict]:
        """Those on exactly this post."""
        return self.store.verdicts_on(WrittenPost.of(text, image))

    def match(self, text: str | None = None, image: object = None) -> Evidence:
        """The verdicts that a post matches, best first, as in a result's "evidence". `image` may be a list."""
        return [match.describe() for match in self._look_up_one(WrittenPost.of(text, image)).evidence()]

    def search(self, text: str | None = None, image: object = None, k: int = 5) -> Evidence:
        """The `k` nearest verdicts, best first, whether or not they match. One that does not is "related"."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        post = WrittenPost.of(text, image)
        matches = self._look_up_one(post, at_least=k).matches()
        matches.sort(key=lambda match: (match.is_cited, match.rank()) if post.pictures else match.rank(), reverse=True)
        entries = {match.verdict["id"]: match.describe() for match in matches}
        if post.pictures and len(entries) < k:
            with self._models:
                for row, cosine in self.searcher.nearest_by_picture(post.pictures, k):
                    entries.setdefault(row["id"], describe_unmatched(row, cosine, "image"))
        if len(entries) < k:  # The rest have nothing to compare it with, such as only a picture for its text.
            for row in self.store.latest(k):
                entries.setdefault(row["id"], describe_unmatched(row, 0.0, "image" if post.pictures else "text"))
        return list(entries.values())[:k]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Another process opens the folder anew."""
        return type(self), (self.folder, False)

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[StoredVerdict]:
        return iter(self.store)

    def revise(self, items: Sequence[object], results: Sequence[dict[str, Any]], seen: Seen | None = None) -> None:
        """Give the pipeline's results their evidence. It reads what it can of each input, even if the model did not."""
        read = {number: WrittenPost.readable_in(item) for number, item in enumerate(items) if isinstance(item, Mapping)}
        posts = {number: post for number, post in read.items() if post}
        for number, found in zip(posts, self.look_up(list(posts.values()), seen=seen), strict=True):
            revise_result(results[number], found)

    def look_up(self, posts: Sequence[WrittenPost], at_least: int = 0, seen: Seen | None = None) -> Iterator[Found]:
        self._finish_upgrade()
        for step in in_steps(posts, POSTS_PER_STEP):
            with self._models:
                found = self.searcher.look_up(step, at_least, seen)
            yield from found

    def share_encoders(self, encoders: FrozenEncoders, processor: PostProcessor) -> None:
        """Use a model's text encoder where it is the memory's own, and not a second copy."""
        self.encoders.borrow(encoders, processor)

    def _look_up_one(self, post: WrittenPost, at_least: int = 0) -> Found:
        (found,) = self.look_up([post], at_least)
        if found.problems:
            raise found.problems[0]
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
        pictures = {picture: verdict.id for verdict in verdicts for picture in verdict.post.pictures}
        new_pictures = [
            picture
            for picture in pictures
            if picture.digest not in descriptions.pictures and not self.store.pictures.is_read_whole(picture.digest)
        ]
        for step in in_steps(new_pictures, POSTS_PER_STEP):
            for picture, described in self.encoders.describe(step, to_look_up=False).items():
                if isinstance(described, PostError):
                    raise PostError(f"verdict {pictures[picture]}: {described}")
                descriptions.pictures[picture.digest] = described.stored(isinstance(picture, Thumbnail))

        all_claims = [self.store.claim_of(verdict, replace) for verdict in verdicts]
        all_claims += [(picture.words.claim, None, None) for picture in descriptions.pictures.values()]
        claims = {claim_digest(*claim): claim for claim in all_claims}
        new_digests = [
            digest for digest in claims if digest not in descriptions.claims and not self.store.claims.has(digest)
        ]
        for digests in in_steps(new_digests, CLAIMS_PER_STEP):
            entries = index_entries([claims[digest] for digest in digests], self.encoders.embed_texts)
            descriptions.claims.update(zip(digests, entries, strict=True))

    def _finish_upgrade(self) -> None:
        with self._models:
            index_outdated_claims(self.store, self.encoders)
            read_unread_pictures(self.store, self.encoders)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
