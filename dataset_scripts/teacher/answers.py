"""Read a chain or a verdict out of what a teacher said."""

import math
import re
from itertools import accumulate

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
    text = _said(answer).strip()
    # Chinese counts three characters to a word.
    if count_han(text) // 3 + len(re.findall(rf"[^\W{HAN}]+", text)) < MIN_CHAIN_WORDS:
        raise UnusableAnswer("empty or one word")
    return repair_surrogates(text)


def read_verdict(answer: Answer) -> tuple[int, float | None]:
    """The label, and its confidence: from token probabilities if there are any, else as stated, else None."""
    text = _said(answer)
    found = list(_VERDICT.finditer(text[:VERDICT_CHARACTERS]))
    labels = {SPOKEN_LABELS.meanings[match[1].lower()] for match in found}
    if len(labels) != 1:
        raise UnusableAnswer("no clear verdict")
    label = labels.pop()
    confidence = _token_confidence(answer, len(text.rstrip()) - found[0].start(1), label)
    return label, _stated_confidence(text[found[0].end() :]) if confidence is None else confidence


def _said(answer: Answer) -> str:
    after_thinking = answer.text.rpartition("</think>")[2]
    text = after_thinking.partition("<think>")[0]
    if answer.refused or _REFUSAL.match(text[:300].replace("’", "'")):
        raise UnusableAnswer("refused")
    return text


def _token_confidence(answer: Answer, from_end: int, label: int) -> float | None:
    """P(label) / (P(fake) + P(real)) at the verdict's token. It is found from the end: thinking may come before it."""
    start = len("".join(token for token, _ in answer.tokens).rstrip()) - from_end
    ends = accumulate(len(token) for token, _ in answer.tokens)
    choices = next((choices for (_, choices), end in zip(answer.tokens, ends, strict=True) if end > start >= 0), {})
    mass = [0.0, 0.0]
    for token, log_probability in choices.items():
        if (word := token.strip(" \n*\"'").lower()) in _VERDICT_WORDS:
            mass[SPOKEN_LABELS.meanings[word]] += math.exp(min(log_probability, 0))
    # With the other word unlisted, 1 would tie with every other sure answer; the word's own probability does not.
    return min(1.0, mass[label] / (sum(mass) if all(mass) else 1)) if mass[label] else None


def _stated_confidence(rest: str) -> float | None:
    if not (match := _CONFIDENCE.match(rest)):
        return None
    number = float(match[1])
    is_share = number <= 1 and "." in match[1] and not match[2]
    confidence = number / (float(match[3]) if match[3] else 1 if is_share else 100)
    return confidence if confidence <= 1 else None
