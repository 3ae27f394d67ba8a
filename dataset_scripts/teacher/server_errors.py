"""What a server's error means for the question, and for the run."""

import re

from .chat_client import Reply
from .chat_protocol import OPTIONAL_FIELDS
from .credentials import KEY_VARIABLE
from .questions import Question, TeacherError

# The codes or words of Azure, OpenAI, Alibaba's DashScope and DeepSeek.
_FILTERED = re.compile(r"content.?(filter|policy|management|exists risk)|ResponsibleAI|data.?inspection", re.IGNORECASE)
_OUT_OF_CREDIT = re.compile(r"insufficient.?(quota|balance|credit)|billing.hard.limit", re.IGNORECASE)
_BLIND = re.compile(
    r"(image|vision)[^.]{0,30} not supported|not support (image|vision)|not a multimodal model", re.IGNORECASE
)


class Retry(TeacherError):
    """Asking again may work."""


class Hopeless(TeacherError):
    """No other question would fare better."""


def is_filtered(reply: Reply) -> bool:
    """Whether a content filter stopped the question, as it would every time."""
    return reply.status in (400, 422) and bool(_FILTERED.search(reply.text))


def refused_fields(reply: Reply, body: dict[str, object]) -> list[str]:
    """The request's optional fields that the error names."""
    if reply.status not in (400, 403, 422):
        return []
    return [name for name in OPTIONAL_FIELDS if name in body and name in reply.text.lower()]


def error_of(reply: Reply, question: Question, key: str | None) -> TeacherError:
    """With the server's own words, less the API `key`."""
    redacted = reply.text.replace(key, "***") if key else reply.text
    escaped = ascii(" ".join(redacted.split()))[1:-1]  # Less the quotes.
    message = f"HTTP {reply.status}: {escaped[:200]}"
    if _OUT_OF_CREDIT.search(reply.text):
        return Hopeless(f"{message}. The account is out of credit or quota; add some, and run the command again")
    if question.picture and _BLIND.search(reply.text):
        return Hopeless(f"{message}. This model reads no pictures; serve one that does, or ask about texts alone")
    if reply.status in (408, 409, 429) or reply.status >= 500:
        return Retry(message)
    if reply.status in (400, 413, 422):
        return TeacherError(message)
    return Hopeless(f"{message}. Check --base-url, --teacher and ${KEY_VARIABLE}")
