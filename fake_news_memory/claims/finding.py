"""Find the stored claims nearest to a text: gather candidates by terms, vectors and keys, then weigh each one."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..store.claim_index import ClaimIndex
from ..store.vectors import StoredVectors
from .likeness import term_features, vector_features
from .passages import Passage
from .texts import Text
from .weights import Weights, load_weights
from .words import terms_of

BY_TERMS = 24
BY_VECTOR = 16  # For a passage; each of its sentences brings a quarter as many.
BY_KEY = 10
# BM25 reads every claim that has a term, so the commonest terms are left out once this many are due.
MAX_POSTINGS = 2000


class Candidate(NamedTuple):
    claim: int
    rank_score: float
    chance: float  # That the post is about this claim.
    features: np.ndarray
    passage: Passage
    sentence: str  # The passage, or the sentence in it that is nearest to the claim.


class ClaimFinder:
    def __init__(self, index: ClaimIndex, weights: Weights | None = None) -> None:
        self.index = index
        self.vectors = StoredVectors(index.db, "claim_vectors")
        self.weights = weights or load_weights()

    def by_key(self, text: Text) -> set[int]:
        """The claims that may be copies of it, or that share a link with it."""
        keys = self.index.known_keys(text.sought_keys())
        return {claim for key in keys for claim in self.index.with_key(key, BY_KEY)}

    def nearest(self, text: Text, vectors: Mapping[str, Tensor], at_least: int = 0) -> list[Candidate]:
        """Best first, each for the passage that it fits best. `vectors` has each passage's and sentence's."""
        found = [one for passage in text.passages for one in self._for_passage(passage, vectors, at_least)]
        best: dict[int, Candidate] = {}
        for candidate in sorted(found, key=lambda one: (-one.rank_score, -one.claim)):
            best.setdefault(candidate.claim, candidate)
        return list(best.values())

    def weigh(self, passage: Passage, queries: Tensor, claims: Iterable[int]) -> list[Candidate]:
        """`queries` are the passage's vector, and then any of its sentences'."""
        stored_terms = self.index.terms_of(sorted(set(claims)))
        if not stored_terms:
            return []
        parts = [passage.text, *passage.sentences]
        terms = terms_of(passage.text)
        all_terms = {term for text, title in stored_terms.values() for term in (*text, *title)}
        counts = self.index.claim_counts(all_terms.union(terms))
        stored_vectors = self.index.vectors_of(list(stored_terms))
        by_terms = term_features(terms, list(stored_terms.values()), counts)
        features = np.hstack([by_terms, vector_features(queries.numpy(), stored_vectors, self.weights.adapter)])
        rank_scores = features @ self.weights.rank
        chances = self.weights.chances(features)
        nearest_parts = (stored_vectors[:, 0] @ queries.numpy().T).argmax(1)
        return [
            Candidate(claim, rank_scores[row], chances[row], features[row], passage, parts[nearest_parts[row]])
            for row, claim in enumerate(stored_terms)
        ]

    def _for_passage(self, passage: Passage, vectors: Mapping[str, Tensor], at_least: int) -> list[Candidate]:
        queries = torch.stack([vectors[part] for part in (passage.text, *passage.sentences)])
        counts = self.index.claim_counts(terms_of(passage.text))
        by_terms = self.index.best_by_terms(rarest_terms(counts), BY_TERMS)
        return self.weigh(passage, queries, [*by_terms, *self._by_vectors(queries, at_least)])

    def _by_vectors(self, queries: Tensor, at_least: int) -> list[int]:
        least = 4 * at_least  # A claim may have two vectors, and removed ones stay in the scan.
        pairs, *for_sentences = self.vectors.nearest_to_each(queries, max(BY_VECTOR, least))
        for own in for_sentences:
            pairs += own[: max(BY_VECTOR // 4, least)]
        return self.index.claims_of_vectors([pair.number for pair in pairs])


def rarest_terms(claim_counts: Mapping[str, int]) -> list[str]:
    terms = sorted(filter(None, claim_counts), key=lambda term: (claim_counts[term], term))
    postings = np.cumsum([claim_counts[term] for term in terms])
    return terms[: np.searchsorted(postings, MAX_POSTINGS, "right")]
