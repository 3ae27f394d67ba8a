"""Whether a post's own remarks around a claim dispute it.

An inference model takes a reported claim for an asserted one. So the claim's words are taken out, and what is left is
judged by its meaning alone, in any language.
"""

import regex

from .words import terms_of

MAX_REMARKS = 12
_MOCKING = regex.compile("[🤡🙄🤣😂🤦🤥]")
_CLAUSE = regex.compile(r"(?:[^,:;.!?|\"()\[\]。、【】—]|(?<=\d)[.,:](?=\d))+")
_PIECE = regex.compile(r"\p{Han}|[^\s\p{Han}]+\s*")
_QUESTION = regex.compile(r"[^.!?。]*\?")


def remarks_in(text: str, claim: str) -> list[str]:
    """Each clause of a post, less the run of it that says the claim."""
    claim_terms = set(terms_of(claim))
    remarks = []
    for clause in _CLAUSE.findall(text):
        pieces = _PIECE.findall(clause)
        shared = [place for place, piece in enumerate(pieces) if _is_in_claim(piece, claim, claim_terms)]
        if len(shared) >= min(3, len(claim_terms)) > 0:
            # A shared word that stands alone may belong to the remark.
            shared = [place for place in shared if place - 1 in shared or place + 1 in shared] or shared
            remarks += ["".join(pieces[: shared[0]]), "".join(pieces[shared[-1] + 1 :])]
        else:
            remarks.append(clause)
    return [remark.strip() for remark in remarks if terms_of(remark)][:MAX_REMARKS]


def questions(text: str, claim: str) -> bool:
    """Whether a question in the post holds most of what the post shares with the claim, or is all of the post."""
    if "?" in claim:
        return False
    claim_terms = set(terms_of(claim))
    asked = "".join(_QUESTION.findall(text))
    return bool(asked) and len(claim_terms & set(terms_of(asked))) >= 0.75 * len(claim_terms & set(terms_of(text)))


def mocks(text: str, claim: str) -> bool:
    return bool(_MOCKING.search(text)) and not _MOCKING.search(claim)


def _is_in_claim(piece: str, claim: str, claim_terms: set[str]) -> bool:
    if regex.fullmatch(r"\p{Han}", piece):
        return piece in claim
    terms = terms_of(piece)
    return bool(terms) and claim_terms.issuperset(terms)
