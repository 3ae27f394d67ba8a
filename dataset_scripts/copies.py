"""Which posts are copies or near-copies of one another, in time that grows about linearly."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from modeling_shared.posts.pictures import DECODING_THREADS, Picture
from modeling_shared.posts.post_error import PostError

from .corpus import Row

SHINGLE_BYTES = 8
MIN_JACCARD = 0.7
MIN_HASHES = 96
HASHES_PER_BAND = 4
TEXTS_PER_BATCH = 500
# A shorter text ("wow #sandy") says nothing about whether two pictures belong together.
MIN_DISTINCTIVE_BYTES = 30
MAX_DIFFERING_BITS = 8
NEIGHBOURS_COMPARED = 4

_MENTION = re.compile(r"\brt\b|@[a-z0-9_]+")
_NOT_LETTERS = re.compile(r"[\W_]+")

PictureHashes = dict[Picture, int | PostError | None]


class Copies:
    """Clusterings of the rows, by each kind of copy.

    Each array has a cluster number for every row, and rows with one number are copies. A row with no copy is a
    cluster of its own.
    """

    def __init__(self, rows: Sequence[Row], hashes: PictureHashes | None = None) -> None:
        if hashes is None:
            hashes = hash_pictures(row.picture for row in rows)
        self.texts = [row.post().text for row in rows]
        self.exact_text = number_alike([text or None for text in self.texts])
        self.exact_image = number_alike([row.picture for row in rows])

        self.near_text = _near_texts(rows, self.texts)
        self.near_image = _near_pictures(rows, hashes)
        # Joined by text or by picture, directly or through other posts.
        self.groups = join(self.near_text, self.near_image)


def copy_units(rows: Sequence[Row]) -> np.ndarray:
    """A number for each row. Rows with one number count as one post, in splits, sampling and scores.

    A row goes with the rows that have its picture, or with the near-copies of its text where those are more.
    """
    by_picture = number_alike([row.picture for row in rows])
    by_text = _near_texts(rows, [row.post().text for row in rows])
    has_picture = np.array([row.picture is not None for row in rows], dtype=bool)
    follows_picture = has_picture & (cluster_sizes(by_picture) >= cluster_sizes(by_text))
    units = np.where(follows_picture, by_picture, len(rows) + by_text)  # Offset, so that the two never collide.
    return number_alike(units.tolist())


def copy_weights(rows: Sequence[Row]) -> np.ndarray:
    """Each row's weight, which the copies of a picture or a text divide among them."""
    return np.array([row.weight for row in rows]) / cluster_sizes(copy_units(rows))


def has_near_copy(rows: list[Row], others: list[Row]) -> np.ndarray:
    """For each of `rows`, whether its text or its picture has a near-copy among `others`."""
    copies = Copies(rows + others)
    found = np.zeros(len(rows), dtype=bool)
    for clusters in (copies.near_text, copies.near_image):
        found |= np.isin(clusters[: len(rows)], clusters[len(rows) :])
    return found


def cluster_sizes(clusters: np.ndarray) -> np.ndarray:
    """For each row, how many rows its cluster has."""
    return np.bincount(clusters)[clusters]


def essence(text: str) -> bytes:
    """A cleaned text without what a repost changes: case, spacing, punctuation, "RT" and mentions."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    without_mentions = _MENTION.sub("", folded)
    return _NOT_LETTERS.sub("", without_mentions).encode()


def hash_pictures(pictures: Iterable[Picture | None]) -> PictureHashes:
    """Each distinct picture's perceptual hash; None for a blank one, and the error for one that cannot be decoded."""
    distinct = [picture for picture in dict.fromkeys(pictures) if picture]
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        return dict(zip(distinct, pool.map(_hash_picture, distinct, chunksize=64), strict=True))


def number_alike(keys: Sequence[Hashable]) -> np.ndarray:
    """Equal keys get the position of the first of them. None equals nothing."""
    first: dict[Hashable, int] = {}
    return np.array([i if key is None else first.setdefault(key, i) for i, key in enumerate(keys)], dtype=np.int64)


def join(*clusterings: np.ndarray) -> np.ndarray:
    """The clusters that remain when several from `number_alike` are laid over one another."""
    size = len(clusterings[0])
    rows = np.tile(np.arange(size), len(clusterings))
    first_of_cluster = np.concatenate(clusterings)
    return connected(size, rows, first_of_cluster)


def _near_texts(rows: Sequence[Row], texts: list[str]) -> np.ndarray:
    """The cluster of each cleaned text. A short one joins only its equals, and only among posts with no picture."""
    essences = [essence(text) for text in texts]
    distinctive = {letters for letters in essences if len(letters) >= MIN_DISTINCTIVE_BYTES}
    # Sorted, so that the clusters do not depend on the order of the rows.
    cluster_of = _cluster_texts(sorted(distinctive))
    keys: list[Hashable] = []
    for row, text, letters in zip(rows, texts, essences, strict=True):
        if letters in cluster_of:
            keys.append(cluster_of[letters])
        elif row.picture or not text:
            keys.append(None)
        else:
            keys.append(letters or text)
    return number_alike(keys)


def _near_pictures(rows: Sequence[Row], hashes: PictureHashes) -> np.ndarray:
    """The cluster of each row's picture. One with no hash joins only its equals."""
    valid_hashes = {picture: bits for picture, bits in hashes.items() if isinstance(bits, int)}
    cluster_of = _cluster_pictures(valid_hashes)
    return number_alike([cluster_of.get(row.picture, row.picture) if row.picture else None for row in rows])


def _hash_picture(picture: Picture) -> int | PostError | None:
    """pHash: a bit for each of 64 low frequencies, set where it is above their median."""
    try:
        image = picture.decode(at_least=128)
    except PostError as error:
        return error
    thumbnail = image.convert("L").resize((32, 32), Image.Resampling.BILINEAR, reducing_gap=3)
    grey = np.asarray(thumbnail, dtype=np.float32)
    if grey.std() < 2:
        return None
    low_frequencies = dctn(grey)[1:9, 1:9]
    bits = low_frequencies > np.median(low_frequencies)
    return int.from_bytes(np.packbits(bits).tobytes())


def _cluster_texts(texts: list[bytes]) -> dict[bytes, int]:
    """MinHash over byte shingles. A cluster's members are chained by an estimated Jaccard of at least MIN_JACCARD."""
    if not texts:
        return {}
    starts = range(0, len(texts), TEXTS_PER_BATCH)
    signatures = np.concatenate([_min_hashes(texts[start : start + TEXTS_PER_BATCH]) for start in starts])
    bands = np.split(signatures, MIN_HASHES // HASHES_PER_BAND, axis=1)
    mixers = np.random.default_rng(1).integers(1, 2**63, HASHES_PER_BAND, dtype=np.uint64)
    bucket_keys = (band.astype(np.uint64) @ mixers for band in bands)

    def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        jaccard = (signatures[first] == signatures[second]).mean(1)
        return jaccard >= MIN_JACCARD

    clusters = _cluster(len(texts), bucket_keys, alike)
    return dict(zip(texts, clusters.tolist(), strict=True))


def _min_hashes(texts: list[bytes]) -> np.ndarray:
    """(texts, MIN_HASHES): the smallest hash of each text's shingles, under each hash function."""
    lengths = np.array([len(text) for text in texts])
    data = b"".join(texts)
    # Every window of 8 bytes as one number, less the windows that span two texts.
    shingles = np.ndarray(len(data) - SHINGLE_BYTES + 1, dtype="<u8", buffer=data, strides=1)
    boundaries = lengths.cumsum()[:-1]
    spanning = boundaries[:, None] - np.arange(1, SHINGLE_BYTES)
    shingles = np.delete(shingles, spanning.ravel())
    # Mix the bits. Each hash function is then a multiplication by an odd number.
    shingles = (shingles ^ (shingles >> 29)) * np.uint64(0x9E3779B97F4A7C15)
    shingles ^= shingles >> 32
    multipliers = np.random.default_rng(0).integers(0, 2**64, MIN_HASHES, dtype=np.uint64) | np.uint64(1)

    shingle_counts = lengths - SHINGLE_BYTES + 1
    starts = shingle_counts.cumsum() - shingle_counts
    smallest = [np.minimum.reduceat(shingles * multiplier, starts) for multiplier in multipliers]
    return (np.stack(smallest, axis=1) >> 32).astype(np.uint32)


def _cluster_pictures(hashes: dict[Picture, int]) -> dict[Picture, int]:
    """Cluster by Hamming distance. Hashes that agree on 16 random bits, in any of 64 draws, are compared in full."""
    all_hashes = np.array(list(hashes.values()), dtype=np.uint64)
    distinct, hash_index = np.unique(all_hashes, return_inverse=True)
    rng = np.random.default_rng(0)
    masks = []
    for _ in range(64):
        positions = rng.choice(64, 16, replace=False).tolist()
        masks.append(np.uint64(sum(1 << position for position in positions)))
    bucket_keys = (distinct & mask for mask in masks)

    def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.bitwise_count(distinct[first] ^ distinct[second]) <= MAX_DIFFERING_BITS

    clusters = _cluster(len(distinct), bucket_keys, alike)
    return dict(zip(hashes, clusters[hash_index].tolist(), strict=True))


def _cluster(
    size: int, bucket_keys: Iterator[np.ndarray], alike: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Join the items that share a bucket in any band and are `alike`.

    Each item is compared with the next few in its bucket only, so a bucket of any size costs linear time.
    """
    rng = np.random.default_rng(0)
    pairs = []
    for keys in bucket_keys:
        shuffled = rng.permutation(size)
        order = shuffled[keys[shuffled].argsort(kind="stable")]
        for gap in range(1, NEIGHBOURS_COMPARED + 1):
            neighbours = np.stack([order[:-gap], order[gap:]])
            same_bucket = keys[neighbours[0]] == keys[neighbours[1]]
            candidates = neighbours[:, same_bucket]
            pairs.append(candidates[:, alike(*candidates)])
    sources, targets = np.concatenate(pairs, axis=1)
    return connected(size, sources, targets)


def connected(size: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The connected component of each of `size` items."""
    links = coo_array((np.ones(len(sources), dtype=bool), (sources, targets)), shape=(size, size))
    return connected_components(links, directed=False)[1]
