"""Make a claim's entry in the index."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from torch import Tensor

from ..store.claim_index import IndexEntry
from ..store.schema import Claim
from ..store.vectors import as_bytes
from .links import links_in
from .texts import Text, link_key
from .words import terms_of


def index_entries(claims: Sequence[Claim], embed: Callable[[Iterable[str]], Mapping[str, Tensor]]) -> list[IndexEntry]:
    texts = [(Text(text), Text(title or "")) for text, title, _ in claims]
    vectors = embed(part.plain for pair in texts for part in pair if part.plain)

    def vector_of(part: Text) -> bytes | None:
        return as_bytes(vectors[part.plain]) if part.plain else None

    entries = []
    for (text, title), (_, _, link) in zip(texts, claims, strict=True):
        keys = text.stored_keys() | set(map(link_key, links_in(link or "")))
        terms = (terms_of(text.plain), terms_of(title.plain))
        entries.append(IndexEntry(terms, (vector_of(text), vector_of(title)), keys))
    return entries
