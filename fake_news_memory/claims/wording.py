"""What can be told of two texts from their words alone: a copy, a quotation, a changed fact."""

from collections import Counter
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from .generic_words import is_call_to_share, telling_words
from .texts import OPENING_WORDS, Text
from .words import is_unspaced, terms_of, without_credit, words_of

MAX_COMPARED_WORDS = 300
MAX_SWAPPED_WORDS = 4
_CLAUSE_END = regex.compile(r"[,:;.!|]+(?:\s|$)|\s[-–—]\s|[。、【】,:!](?=\P{ASCII})")
# "No, vaccines are safe" is not "No vaccines are safe", and quotes may mock a word.
_TURNING_MARKS = regex.compile(r',(?!\d)|"|[.!:;。]+(?=\s|\P{ASCII})|\s[-–—]\s')
_WORDS_FOR_NO = {"no", "not", "non", "não", "nie", "不"}
_LAST_CREDIT = regex.compile(r"(?i)via (@\w+)\)?$")

Words = tuple[str, ...]


def has_same_words(post: Text, claim: Text) -> bool:
    """As in a retweet, which may be cut short, or a reply that only repeats it."""
    if claim.words in (post.words, post.words_after_mentions()):
        return True
    if not post.is_cut_short or len(post.words) <= OPENING_WORDS:
        return False
    *kept, cut = post.words
    following = [*claim.words[len(kept) : len(kept) + 1], "pic.twitter.com"]
    return list(claim.words[: len(kept)]) == kept and any(word.startswith(cut) for word in following)


def has_same_marks(post: Text, claim: Text) -> bool:
    """For texts with the same words: whether their punctuation is in the same places, and a "via" names no one new."""
    if not set(_LAST_CREDIT.findall(post.normalised)) <= set(_LAST_CREDIT.findall(claim.normalised)):
        return False
    ours, theirs = _words_before_marks(post), _words_before_marks(claim)
    return ours == (theirs[: len(ours)] if post.is_cut_short else theirs)


def turns_a_no(post: Text, claim: Text) -> bool:
    """Whether a "no" ends its clause in one text, and in the other denies what follows."""
    ours, theirs = (_WORDS_FOR_NO.intersection(_words_before_marks(text)) for text in (post, claim))
    return bool(ours - theirs) or (bool(theirs - ours) and not post.is_cut_short)


def quotes(post: Text, claim: Text) -> bool:
    """Whether all of the claim's words stand together in the post."""
    return bool(claim.words) and f" {' '.join(claim.words)} " in f" {' '.join(post.words)} "


def only_passes_on(post: Text, claim: Text) -> bool:
    """Whether the post is the claim, with clauses around it that only call for attention or for sharing."""
    if post.normalised.count('"') > claim.normalised.count('"') or not quotes(post, claim) or turns_a_no(post, claim):
        return False
    start = _place_of(claim.words, post.words)
    end = start + len(claim.words)
    clause_ends = set(accumulate(map(len, _clauses(post.normalised, _CLAUSE_END)), initial=0))
    return {start, end} <= clause_ends and is_call_to_share(post.words[:start] + post.words[end:])


def changed_words(post: Words, claim: Words) -> list[dict[str, str]]:
    """Each place where the two differ, with the verdict's words there and the post's."""
    claim, post = claim[:MAX_COMPARED_WORDS], post[:MAX_COMPARED_WORDS]
    changes = SequenceMatcher(a=claim, b=post, autojunk=False).get_opcodes()
    return [
        {"verdict": _joined(claim[claim_start:claim_end]), "post": _joined(post[post_start:post_end])}
        for kind, claim_start, claim_end, post_start, post_end in changes
        if kind != "equal"
    ]


def is_reordered(post: Words, claim: Words) -> bool:
    """Whether two words changed places, and nothing else did: who did what to whom may have."""
    moved = [(ours, theirs) for ours, theirs in zip(post, claim, strict=False) if ours != theirs]
    return bool(moved) and Counter(post) == Counter(claim)


def has_swapped_words(post: Words, claim: Words) -> bool:
    """Whether a number, a sign or a currency stands in the place of another; or, in close wording, any few words do."""
    changes = [(change["post"].split(), change["verdict"].split()) for change in changed_words(post, claim)]
    is_close = sum(len(theirs) for _, theirs in changes) <= len(claim) / 3
    for ours, theirs in changes:
        if not (0 < len(ours) <= MAX_SWAPPED_WORDS and 0 < len(theirs) <= MAX_SWAPPED_WORDS):
            continue
        if _numbers(ours) and _numbers(theirs) and _numbers(ours) != _numbers(theirs):
            return True
        if is_close and telling_words(ours) and telling_words(theirs) and not _share_a_term(ours, theirs):
            return True
    return False


def _share_a_term(first: list[str], second: list[str]) -> bool:
    return bool(set(terms_of(" ".join(first))) & set(terms_of(" ".join(second))))


def _numbers(words: list[str]) -> set[str]:
    return {word.replace(",", "") for word in words if regex.fullmatch(r"[-–.]?\d[\d.,]*|[+\p{Sc}]", word)}


def _words_before_marks(text: Text) -> list[str]:
    return [clause[-1] for clause in _clauses(text.normalised, _TURNING_MARKS)[:-1]]


def _clauses(text: str, ends: regex.Pattern[str]) -> list[Words]:
    return [words for clause in ends.split(without_credit(text)) if (words := words_of(clause))]


def _place_of(part: Words, whole: Words) -> int:
    before = f" {' '.join(whole)} ".partition(f" {' '.join(part)} ")[0]
    return len(before.split())


def _joined(words: Words) -> str:
    return "".join(word if is_unspaced(word) else f" {word} " for word in words).replace("  ", " ").strip()


def only_adds_words(text: str, claim: str) -> bool:
    """Whether the text has nearly all of the claim's terms, as when it adds a "not". A changed fact replaces some."""
    claim_terms = set(terms_of(claim))
    missing = claim_terms - set(terms_of(text))
    return all(len(term) <= 2 for term in missing) and len(missing) <= len(claim_terms) / 4
