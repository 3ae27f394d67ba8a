"""Read a chain or a verdict out of what a teacher said."""

import math
import re

from modeling_shared.posts.labels import SPOKEN_LABELS
from modeling_shared.posts.post import HAN
from modeling_shared.posts.values import repair_surrogates

from .prompts import count_han
from .questions import Answer

MIN_CHAIN_WORDS = 2
VERDICT_CHARACTERS = 4000

_REFUSAL = re.compile(
    r"\W*((i'?m|i am) sorry|sorry|i apologi[sz]e|as an ai[^,]*|unfortunately)?\W*(but\s+)?"
    r"i('m| am)?\s*(can'?t|cannot|can not|won'?t|will not|unable to|not able to|must decline)\s*"
    r"(to\s+)?(help|assist|comply|provide|do|answer|fulfil|analy[sz]e|process|engage|respond|discuss|view)"
    r"|\W*(很|非常)?(抱歉|对不起)?\W*我(无法|不能|没法)(帮|协助|回答|提供|处理|分析|满足|完成|查看)",
    re.IGNORECASE,
)
_VERDICT_WORDS = ("fake", "false", "real", "true", "虚假", "谣言", "真实", "假", "真")
# The verdict opens a line or a sentence, perhaps after a lead-in, and ends a clause. A mere mention is none, as in
# "I don't think this is real", "Real-world evidence", "fake or real" or "真伪难辨".
_VERDICT = re.compile(
    r"(?:(?:^|[.!。\n])\W{0,20}(?:(?:this|it|(?:this|the) (?:post|news|claim)) is)?"
    r"|(?:reply|answer|verdict|label|detection|回答|结论|判断)[\"'*\]]*(?: is|\s*[:：,]))[\W_]{0,20}?"
    rf"({'|'.join(_VERDICT_WORDS)})(?: news|的)?(?=\s*(?:$|\n|[^\w\s/?？-]|\d|confidence|- ))",
    re.IGNORECASE,
)
_CONFIDENCE = re.compile(
    r"(?:[\W_]*|.*?(?:confidence|把握|置信度)\D*?)(\d+(?:\.\d+)?)\s*(?:(%)|/\s*([1-9]\d*))?", re.IGNORECASE | re.DOTALL
)


class UnusableAnswer(ValueError):
    """Its message is the kind of fault, for counting."""


def read_chain(answer: Answer) -> str:
    text = _final_text(answer).strip()
    # Chinese counts three characters to a word.
    chinese_words = count_han(text) // 3
    other_words = len(re.findall(rf"[^\W{HAN}]+", text))
    if chinese_words + other_words < MIN_CHAIN_WORDS:
        raise UnusableAnswer("empty or one word")
    return repair_surrogates(text)


def read_verdict(answer: Answer) -> tuple[int, float | None]:
    """The label, and its confidence: from token probabilities if there are any, else as stated, else None."""
    text = _final_text(answer)
    found = list(_VERDICT.finditer(text[:VERDICT_CHARACTERS]))
    labels = {SPOKEN_LABELS.meanings[match[1].lower()] for match in found}
    if len(labels) != 1:
        raise UnusableAnswer("no clear verdict")
    label = labels.pop()
    verdict = found[0]
    choices = _choices_at(answer, verdict[1], text[verdict.start(1) :].count(verdict[1]))
    confidence = _token_confidence(choices, label)
    if confidence is None:
        confidence = _stated_confidence(text[verdict.end() :])
    return label, confidence


def _final_text(answer: Answer) -> str:
    """The answer without its thinking. Raises UnusableAnswer on a refusal."""
    after_thinking = answer.text.rpartition("</think>")[2]
    text = after_thinking.partition("<think>")[0]
    if answer.refused or _REFUSAL.match(text[:300].replace("’", "'")):
        raise UnusableAnswer("refused")
    return text


def _token_confidence(choices: dict[str, float], label: int) -> float | None:
    """P(label) / (P(fake) + P(real)) at the verdict's token."""
    mass = [0.0, 0.0]
    for token, log_probability in choices.items():
        word = token.strip(" \n*\"'").lower()
        if word in _VERDICT_WORDS:
            mass[SPOKEN_LABELS.meanings[word]] += math.exp(min(log_probability, 0))
    if not mass[label]:
        return None
    # With the other word unlisted, 1 would tie with every other sure answer; the word's own probability does not.
    total = sum(mass) if all(mass) else 1
    return min(1.0, mass[label] / total)


def _choices_at(answer: Answer, word: str, from_last: int) -> dict[str, float]:
    """The log-probabilities where the word begins, in its last use (1) or an earlier one.

    The tokens may hold more than the text does: thinking before it, and an end token after it.
    """
    before, *rest = "".join(token for token, _ in answer.tokens).rsplit(word, from_last)
    if len(rest) < from_last:
        return {}
    position = len(before)
    token_end = 0
    for token, choices in answer.tokens:
        token_end += len(token)
        if token_end > position:
            return choices
    return {}


def _stated_confidence(after_verdict: str) -> float | None:
    """A share from "9/10", "0.9", "90%" or "90"."""
    match = _CONFIDENCE.match(after_verdict)
    if not match:
        return None
    digits, percent_sign, denominator = match.groups()
    number = float(digits)
    if denominator:
        confidence = number / float(denominator)
    elif number <= 1 and "." in digits and not percent_sign:
        confidence = number
    else:
        confidence = number / 100
    return confidence if confidence <= 1 else None
