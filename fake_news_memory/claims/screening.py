"""Tell cheaply that a short post is near no stored claim, as most are, so that it need not be encoded again."""

from torch import Tensor

from .finding import ClaimFinder, rarest_terms
from .likeness import term_weights
from .texts import Text
from .words import terms_of

# Set on training tweets, for which they lose about one cited check in 300.
MIN_COSINE = 0.65
MIN_CHANCE = 0.03
MIN_NEARNESS = 0.88  # The best cosine, and this much of the most weight in terms that a claim shares:
SHARED_WEIGHT = 0.3
MIN_QUOTED_SHARE = 0.8
COMPARED_CLAIMS = 3


def may_be_near_a_claim(text: Text, vector: Tensor, finder: ClaimFinder) -> bool:
    """`vector` is of the whole post as a model reads it."""
    cosine = max((pair.cosine for pair in finder.vectors.nearest(vector[None], -1, 1)), default=0)
    if cosine >= MIN_COSINE:
        return True
    terms = set(terms_of(text.plain))
    counts = finder.index.claim_counts(terms)
    claims = finder.index.terms_of(finder.index.best_by_terms(rarest_terms(counts), COMPARED_CLAIMS))
    if any(len(terms.intersection(own)) > MIN_QUOTED_SHARE * len(set(own)) for own, _ in claims.values()):
        return True
    shared_weights = [term_weights(terms.intersection([*own, *title]), counts).sum() for own, title in claims.values()]
    if cosine + SHARED_WEIGHT * max(shared_weights, default=0) < MIN_NEARNESS:
        return False
    candidates = finder.nearest(text, dict.fromkeys(text.parts, vector))
    return any(candidate.chance >= MIN_CHANCE for candidate in candidates)
