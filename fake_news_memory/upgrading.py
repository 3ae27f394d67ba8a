"""Finish what a migration leaves to the encoders. Each step is kept, so a stopped run goes on."""

import logging
from collections.abc import Iterable

from tqdm.auto import tqdm

from .claims.indexing import index_entries
from .encoders import MemoryEncoders
from .pictures.describing import open_thumbnail, stored_words
from .posts import Thumbnail
from .store.claim_index import IndexEntry
from .store.schema import Claim, claim_digest
from .store.verdict_store import VerdictStore

logger = logging.getLogger(__name__)

CLAIMS_PER_STEP = 256
PICTURES_PER_STEP = 32


def index_outdated_claims(store: VerdictStore, encoders: MemoryEncoders) -> None:
    while rows := store.claims.outdated(CLAIMS_PER_STEP):
        entries = index_entries([(row["text"], row["title"], row["link"]) for row in rows], encoders.embed_texts)
        with store.db.transaction(writing=True):
            for row, entry in zip(rows, entries, strict=True):
                if store.db.rows("SELECT 1 FROM claims WHERE number = ?", row["number"]):  # Unless removed.
                    store.claims.put(row["number"], entry)


def read_unread_pictures(store: VerdictStore, encoders: MemoryEncoders) -> None:
    total = store.pictures.count_unread()
    if not total:
        return
    partly_read = 0
    with tqdm(desc="Reading the words in stored pictures", total=total, delay=2, mininterval=1) as bar:
        while rows := store.pictures.unread(PICTURES_PER_STEP):
            words = {}
            for row in rows:
                picture = Thumbnail(row["digest"], row["thumbnail"])
                reading = encoders.reader.read(picture, open_thumbnail(row["thumbnail"]))
                words[row["number"]] = stored_words(reading, is_from_thumbnail=True)
            entries = _entries(((one.claim, None, None) for one in words.values()), encoders)
            with store.db.transaction(writing=True):
                for number, one in words.items():
                    if store.db.rows("SELECT 1 FROM pictures WHERE number = ? AND lines IS NULL", number):
                        store.put_words(number, one, entries)
            partly_read += sum(one.is_partly_read for one in words.values())
            bar.update(len(rows))
    if partly_read:
        logger.warning(
            "warning: %d stored thumbnails are too small to read all of their words. `fake-news memory list` shows "
            "their verdicts; add those again with the full pictures",
            partly_read,
        )


def _entries(claims: Iterable[Claim], encoders: MemoryEncoders) -> dict[str, IndexEntry]:
    by_digest = {claim_digest(*claim): claim for claim in claims}
    return dict(zip(by_digest, index_entries(list(by_digest.values()), encoders.embed_texts), strict=True))
