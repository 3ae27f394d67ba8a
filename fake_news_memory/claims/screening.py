"""Tell cheaply that a short post is near no stored claim, as most are, so that it need not be encoded again."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ..store.vectors import Pair
from .finding import ClaimFinder, rarest_terms
from .likeness import term_weights
from .texts import Text
from .words import terms_of

# Set on training tweets (docs/benchmarks.md says what they lose).
MIN_COSINE = 0.65
MIN_CHANCE = 0.05
MIN_NEARNESS = 0.82  # The best cosine, and this much of the most weight in terms that a claim shares:
SHARED_WEIGHT = 0.3
MIN_QUOTED_SHARE = 0.8
COMPARED_CLAIMS = 3  # By vector, and as many by terms.


class ClaimScreen:
    def __init__(self, finder: ClaimFinder) -> None:
        self.finder = finder
        self.index = finder.index

    def far(self, vectors: Mapping[Text, Tensor]) -> set[str]:
        """The texts, as written, that are near no claim. Each has one passage, and the vector that a model gave it."""
        if not vectors:
            return set()
        nearest = self.finder.vectors.nearest_to_each(torch.stack(list(vectors.values())), COMPARED_CLAIMS)
        texts = zip(vectors, nearest, strict=True)
        return {text.written for text, pairs in texts if not self._may_be_near(text, vectors[text], pairs)}

    def _may_be_near(self, text: Text, vector: Tensor, nearest: list[Pair]) -> bool:
        """The cheapest tests come first."""
        cosine = max((pair.cosine for pair in nearest), default=0)
        if cosine >= MIN_COSINE:
            return True
        terms = set(terms_of(text.plain))
        shared_weights = self._most_shared(terms)
        for own, _ in self.index.terms_of(list(shared_weights)).values():
            if len(terms.intersection(own)) > MIN_QUOTED_SHARE * len(set(own)):
                return True
        if cosine + SHARED_WEIGHT * max(shared_weights.values(), default=0) < MIN_NEARNESS:
            return False
        claims = [*shared_weights, *self.index.claims_of_vectors([pair.number for pair in nearest])]
        candidates = self.finder.weigh(text.passages[0], vector[None], claims)
        return any(candidate.chance >= MIN_CHANCE for candidate in candidates)

    def _most_shared(self, terms: set[str]) -> dict[int, float]:
        """The claims that share the most weight of these terms, and that weight. BM25 takes ten times as long."""
        counts = self.index.claim_counts(terms)
        rarest = rarest_terms(counts)
        if not rarest:
            return {}
        postings = self.index.postings(rarest)
        claims, places = np.unique(np.concatenate([postings[term] for term in rarest]), return_inverse=True)
        weights = term_weights(rarest, counts).repeat([len(postings[term]) for term in rarest])
        totals = np.bincount(places, weights)
        best = np.argsort(-totals, kind="stable")[:COMPARED_CLAIMS]
        return dict(zip(claims[best].tolist(), totals[best].tolist(), strict=True))
