"""The OpenAI chat-completions format, as far as we use it."""

import base64
import io
import time
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from .questions import Answer, Question, pixels_of

TOP_LOGPROBS = 5  # The most that every server allows.
# Fields that some models refuse by name. OpenAI's reasoning models refuse all three.
OPTIONAL_FIELDS = ("max_tokens", "temperature", "logprobs")


class Completion(NamedTuple):
    answer: Answer
    is_cut_short: bool  # By the limit on tokens.
    has_thought: bool  # Whether the reply shows any thinking, in its text or beside it.


def request_body(question: Question, model: str, refused_fields: frozenset[str]) -> dict[str, Any]:
    content: str | list[dict[str, Any]] = question.prompt
    if question.picture:
        file = io.BytesIO()
        pixels_of(question.picture).save(file, "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question.prompt}]
    body: dict[str, Any] = {"model": model, "messages": [{"role": "user", "content": content}]}
    limit_field = "max_completion_tokens" if "max_tokens" in refused_fields else "max_tokens"
    body[limit_field] = question.max_tokens
    if "temperature" not in refused_fields:
        body["temperature"] = 0
    if question.wants_probabilities and "logprobs" not in refused_fields:
        body.update(logprobs=True, top_logprobs=TOP_LOGPROBS)
    return body


def read_completion(completion: Any) -> Completion:
    """What a parsed reply says.

    Raises LookupError, TypeError, AttributeError or ValueError on anything else, such as an error sent with 200.
    """
    choice = completion["choices"][0]
    message = choice["message"]
    text = message.get("content") or ""
    if not isinstance(text, str):
        raise TypeError("the content is not text")
    logprobs = choice.get("logprobs") or {}
    tokens = [_read_token(entry) for entry in logprobs.get("content") or []]
    refused = bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter"
    details = (completion.get("usage") or {}).get("completion_tokens_details") or {}
    thoughts = [message.get("reasoning_content"), message.get("reasoning"), details.get("reasoning_tokens")]
    has_thought = any(thoughts) or "think>" in text
    return Completion(Answer(text, tokens, refused), choice.get("finish_reason") == "length", has_thought)


def _read_token(entry: dict[str, Any]) -> tuple[str, dict[str, float]]:
    """A token, and the log-probabilities of it and of the likeliest others in its place."""
    token = str(entry["token"])
    alternatives = entry.get("top_logprobs") or []
    return token, {str(choice["token"]): float(choice["logprob"]) for choice in [*alternatives, entry]}


def retry_after(header: str | None) -> float:
    """Seconds to wait, from a number or an HTTP date; 0 where there is neither."""
    try:
        return max(0.0, float(header or 0))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(header or "").timestamp() - time.time())
        except ValueError:
            return 0.0
