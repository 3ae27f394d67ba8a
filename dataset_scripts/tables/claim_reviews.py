"""Published fact-checks as plain rows: schema.org's ClaimReview, and the answers of Google's Fact Check Tools API."""

from collections.abc import Iterator
from typing import Any

from .json_values import Object, as_list, objects_in

_JSON_LD_KEYS = {"@context", "@type", "@graph", "reviewRating"}
# In a table these name the post's own picture, id and label. In a review they are the article's.
_POST_COLUMNS = {"image", "file_name", "id", "label"}


def rows_of_fact_checks(document: object) -> tuple[str, list[Any]] | None:
    """The keys that lead to the fact-checks, and a row for each. None for JSON that holds none."""
    linked_data = [node for node in objects_in(document) if node.keys() & _JSON_LD_KEYS]
    if reviews := list(_claim_reviews(linked_data)):
        return "", [_claim_review_row(review) for review in reviews]
    if isinstance(document, dict):
        claims = as_list(document.get("claims", document))
        if any("claimReview" in claim for claim in objects_in(claims)):
            return "claims.", [row for claim in claims for row in _google_rows(claim)]
    return None


def _claim_reviews(nodes: list[Object]) -> Iterator[Object]:
    """A review may stand at any depth: in a page's graph, in a feed's item, or under its article."""
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        if "claimReviewed" in node or "ClaimReview" in str(node.get("@type")):
            yield node
        else:
            waiting += reversed([child for value in node.values() for child in objects_in(value)])


def _claim_review_row(review: Object) -> Object:
    """A review's `author` is its publisher, or a person where `publisher` is given."""
    fields = {
        "text": _name(review.get("claimReviewed")),
        "title": _name(review.get("headline")) or _name(review.get("name")),
        "rating": _rating(review.get("reviewRating")),
        "link": _name(review.get("url")),
        "date": _name(review.get("datePublished")),
        "publisher": _name(review.get("publisher")) or _name(review.get("author")),
    }
    return _row(fields, {key: value for key, value in review.items() if key not in ("@context", "@type")})


def _google_rows(claim: object) -> Iterator[object]:
    """One claim may have been checked by several publishers. A stray value stays, to be reported as a bad row."""
    if not isinstance(claim, dict):
        yield claim
        return
    for review in objects_in(claim.get("claimReview")) or [{}]:
        sites = [publisher.get("site") for publisher in objects_in(review.get("publisher"))]
        fields = {
            "text": claim.get("text"),
            "title": review.get("title"),
            "rating": review.get("textualRating"),
            "link": review.get("url"),
            "date": review.get("reviewDate"),
            "publisher": _name(review.get("publisher")) or _name(sites),
        }
        own_ids = {"id": claim["id"]} if "id" in claim else {}  # Google gives none, but a desk may have added one.
        yield own_ids | _row(fields, claim | {"claimReview": [review]})


def _row(fields: Object, original: Object) -> Object:
    """The fields, and then all that the original has."""
    taken = _POST_COLUMNS | fields.keys()
    return fields | {f"review_{key}" if key.lower() in taken else key: value for key, value in original.items()}


def _rating(value: object) -> str | None:
    """In words where the publisher gives them, or else as a mark such as "1/5"."""
    for rating in objects_in(value):
        mark = "/".join(filter(None, (_name(rating.get(key)) for key in ("ratingValue", "bestRating"))))
        return _name(rating.get("alternateName")) or _name(rating.get("name")) or mark or None
    return _name(value)


def _name(value: object) -> str | None:
    """JSON-LD may give a value as itself, in an object, or in a list of either."""
    names = [item.get("name", item.get("@value")) if isinstance(item, dict) else item for item in as_list(value)]
    return ", ".join(str(name).strip() for name in names if isinstance(name, str | int | float)) or None
