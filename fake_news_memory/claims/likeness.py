"""How alike a passage is to each of some stored claims, as numbers that `Weights` weighs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import torch

# A coverage is the share of one side's terms, by weight, that the other has. "Loose" ones count part of a term too.
FEATURES = (
    "text_coverage",
    "title_coverage",
    "loose_coverage",
    "post_coverage",
    "shared_weight",
    "loose_shared_weight",
    "loose_cosine",
    "claim_length",
    "text_cosine",
    "title_cosine",
    "sentence_cosine",
    "adapted_cosine",
)
GRAM_LETTERS = 4

ClaimTerms = tuple[list[str], list[str]]  # Of the text, and of the title.


def term_features(post: list[str], claims: Sequence[ClaimTerms], claim_counts: Mapping[str, int]) -> np.ndarray:
    """(claims, 8): the first of FEATURES. `claim_counts` says how many claims have each term."""
    columns = {term: column for column, term in enumerate(dict.fromkeys([*post, *claim_counts]))}
    in_post = np.arange(len(columns)) < len(set(post))
    in_text = np.zeros((len(claims), len(columns)))
    in_title = np.zeros((len(claims), len(columns)))
    for row, (text, title) in enumerate(claims):  # Where a claim lacks its text or its title, the other stands in.
        in_text[row, [columns[term] for term in text or title]] = 1
        in_title[row, [columns[term] for term in title or text]] = 1
    in_claim = np.maximum(in_text, in_title)

    weights = term_weights(columns, claim_counts)
    exact = weights * in_post
    loose = weights * np.maximum(in_post, _shares_of_grams(list(columns), post))
    claim_weight = in_claim @ weights + 1e-6
    post_weight = exact.sum() + 1e-6
    shared = in_claim @ exact
    loosely_shared = in_claim @ loose
    return np.column_stack(
        [
            in_text @ exact / (in_text @ weights + 1e-6),
            in_title @ exact / (in_title @ weights + 1e-6),
            loosely_shared / claim_weight,
            shared / post_weight,
            np.log1p(shared),
            np.log1p(loosely_shared),
            loosely_shared / np.sqrt(claim_weight * post_weight),
            np.log1p(claim_weight),
        ]
    )


def term_weights(terms: Iterable[str], claim_counts: Mapping[str, int]) -> np.ndarray:
    """Inverse document frequency, scaled so that the rarest term weighs 1 in a memory of any size."""
    counts = np.array([claim_counts.get(term, 1) for term in terms])
    return (1 - np.log(counts) / np.log(claim_counts.get("", 1) + 1)) ** 2


def vector_features(queries: np.ndarray, claims: np.ndarray, adapter: np.ndarray) -> np.ndarray:
    """(claims, 4): the last of FEATURES.

    `queries` are the passage's vector and then its sentences'. `claims` is (claims, 2, width): texts and titles.
    """
    cosines = _product(claims, queries.T)
    adapted_claims = unit(_product(claims.sum(1), adapter))
    adapted_passage = unit(_product(queries[0], adapter))
    return np.column_stack([cosines[:, 0, 0], cosines[:, 1, 0], cosines.max((1, 2)), adapted_claims @ adapted_passage])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By torch, whose threads are awake from encoding. NumPy's own would fight them for the cores."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def _shares_of_grams(terms: list[str], post: list[str]) -> np.ndarray:
    """How much of each term's spelling the post has: in another form of the word, a typo, or words run together."""
    post_grams = set().union(_grams("".join(post)), *map(_cached_grams, post))
    shares = np.zeros(len(terms))
    for place, grams in enumerate(map(_cached_grams, terms)):
        if not grams.isdisjoint(post_grams):
            shares[place] = len(grams & post_grams) / len(grams)
    return shares**2  # A few shared letters are chance.


def _grams(term: str) -> frozenset[str]:
    padded = f" {term}"
    return frozenset(padded[start : start + GRAM_LETTERS] for start in range(max(1, len(padded) - GRAM_LETTERS + 1)))


_cached_grams = lru_cache(maxsize=2**15)(_grams)
