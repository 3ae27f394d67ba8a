"""A desk's verdicts, and the reposts that match them."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from modeling_shared.encoders.feature_store import in_steps
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.post import Post
from modeling_shared.posts.post_error import PostError

from .descriptors import DescribedPicture, Descriptors, as_bytes
from .matches import Match, decide
from .search import Fingerprint, MemorySearch
from .store.database import StoredPicture, VerdictStore
from .store.verdicts import Verdict

POSTS_PER_STEP = 64


class Memory:
    """A folder of verdicts. Several threads and processes may use one at once, and each sees the others' changes."""

    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.store = VerdictStore(folder, create)
        self.folder = self.store.file.parent
        self.search = MemorySearch(self.store)
        self.descriptors = Descriptors()
        self._encoding = threading.Lock()

    def add(self, verdicts: Mapping[str, Any] | Iterable[Any], replace: bool = False) -> list[str]:
        """Store one verdict or many, all or none, and return their ids.

        A verdict has a "label" and "text", "image" or both, and may have "id", "date", "note" and "link".
        A known id gets the new verdict if it is on the same post. It moves to another post only with `replace`.
        """
        checked = []
        for number, given in enumerate([verdicts] if isinstance(verdicts, Mapping | str) else verdicts):
            try:
                checked.append(Verdict.of(given))
                self.store.effect_of(checked[-1], replace)  # A taken id is refused now, not after the encoding.
            except PostError as error:
                raise PostError(f"verdict {number}: {error}") from None
        last = {verdict.id: verdict for verdict in checked}
        if twice := next((verdict for verdict in checked if verdict != last[verdict.id]), None):
            raise PostError(
                f"two different verdicts have the id {twice.id!r} (or no id, and one post); give each its own"
            )
        pictures: dict[str, StoredPicture] = {}
        claims: dict[str, bytes] = {}
        self._describe_missing(checked, pictures, claims)  # The slow part, while others may write.
        with self.store.transaction(writing=True):
            self._describe_missing(checked, pictures, claims)  # One of them may have removed what we counted on.
            self.store.write(checked, pictures, claims, replace)
        return [verdict.id for verdict in checked]

    def remove(self, *ids: str) -> None:
        """Erase these verdicts, and each text and picture that no other verdict has. An unknown id is an error."""
        self.store.remove(map(str, ids))

    def get(self, id: str) -> dict[str, Any] | None:
        """The verdict's "id", "label", "text", "date", "note", "link" and "thumbnail" (a JPEG's bytes)."""
        return self.store.get(str(id))

    def match(self, text: str | None = None, image: Any = None) -> list[dict[str, Any]]:
        """The verdicts that a post matches, best first, as in a result's "evidence"."""
        ((matches, problem),) = self.recall([Post.of(text, image)])
        if problem:
            raise problem
        return [match.describe() for match in matches]

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.store)

    def share_encoders(self, encoders: FrozenEncoders, processor: PostProcessor) -> None:
        """Use a model's text encoder where it is the memory's own, and not a second copy."""
        self.descriptors.borrow(encoders, processor)

    def verdicts_on(self, post: Post) -> list[dict[str, Any]]:
        """Those with exactly its text and its picture."""
        return self.store.verdicts_on(post)

    def fingerprints(self, posts: Sequence[Post]) -> list[Fingerprint]:
        """For `Fingerprint.might_match`, which tells cheaply which posts a new verdict could concern."""
        with self._encoding:
            texts = self.descriptors.texts(post.text for post in posts if post.text)
            pictures = self.descriptors.pictures((post.picture for post in posts if post.picture), to_look_up=True)
        described = [pictures[post.picture] if post.picture else None for post in posts]
        return [
            Fingerprint(texts.get(post.text), picture.vectors if isinstance(picture, DescribedPicture) else None)
            for post, picture in zip(posts, described, strict=True)
        ]

    def revise(self, items: Sequence[object], results: Sequence[dict[str, Any]]) -> None:
        """Give the pipeline's results their evidence. It reads what it can of each, even if the model did not."""
        readable = {number: _read_post(item) for number, item in enumerate(items) if isinstance(item, Mapping)}
        posts = {number: post for number, (post, _) in readable.items() if post}
        for number, (matches, undecodable) in zip(posts, self.recall(list(posts.values())), strict=True):
            result = results[number]
            if (problem := undecodable or readable[number][1]) and "error" not in result:
                result["warnings"].append(f"matched without its picture: {problem}")
            result["evidence"] = [match.describe() for match in matches]
            if matches:
                result.update(decide(matches))
            if matches and "error" in result:
                result["warnings"].append(f"the memory alone decided: {result.pop('error')}")
                result["unsure"] = True

    def recall(self, posts: Sequence[Post]) -> Iterator[tuple[list[Match], PostError | None]]:
        """Each post's matches, and why its picture could not be read, where it could not."""
        for step in in_steps(posts, POSTS_PER_STEP):
            with self._encoding:
                pictures = self.descriptors.pictures((post.picture for post in step if post.picture), to_look_up=True)
                texts = self.descriptors.texts(post.text for post in step if post.text)
            like_picture: dict[Any, Any] = {}
            like_text: dict[str, Any] = {}
            for post in step:
                picture = pictures[post.picture] if post.picture else None
                with self.store.transaction():
                    if isinstance(picture, DescribedPicture) and post.picture not in like_picture:
                        like_picture[post.picture] = self.search.pictures_like(picture)
                    if post.text and post.text not in like_text:
                        like_text[post.text] = self.search.claims_like(post.text, texts[post.text])
                    sides = like_picture.get(post.picture, {}), like_text.get(post.text, {})
                    matches = self.search.matches(post, *sides)
                yield matches, picture if isinstance(picture, PostError) else None

    def _describe_missing(
        self, verdicts: Sequence[Verdict], pictures: dict[str, StoredPicture], claims: dict[str, bytes]
    ) -> None:
        def lacks(table: str, known: Mapping[str, Any], digest: str) -> bool:
            return bool(digest) and digest not in known and self.store.number_of(table, digest) is None

        for step in in_steps(verdicts, POSTS_PER_STEP):
            owners = {
                v.post.picture: v.id
                for v in step
                if v.post.picture and lacks("pictures", pictures, v.post.key("image"))
            }
            texts = {v.post.text: v.post.key("text") for v in step if lacks("claims", claims, v.post.key("text"))}
            with self._encoding:
                for picture, described in self.descriptors.pictures(owners, to_look_up=False).items():
                    if isinstance(described, PostError):
                        raise PostError(f"verdict {owners[picture]}: {described}")
                    pictures[picture.digest] = described.stored()
                claims |= {texts[text]: as_bytes(vector) for text, vector in self.descriptors.texts(texts).items()}


def _read_post(item: Mapping[str, Any]) -> tuple[Post | None, PostError | None]:
    """An input's post, without its picture if that cannot be read; and why not."""
    problem = None
    for image in (item.get("image"), None):
        try:
            return Post.of(item.get("text"), image), problem
        except PostError as error:
            problem = problem or error
    return None, problem
