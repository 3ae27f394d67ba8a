"""What is put to a teacher, and what comes back. A question holds a prompt and pixels, and nothing else of a row."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from PIL import Image

from modeling_shared.posts.pictures import Picture

MAX_PICTURE_SIDE = 896
MIN_PICTURE_SIDE = 28  # Qwen's patch; thinner pictures are refused by its processor.


@dataclass(frozen=True)
class Question:
    prompt: str
    picture: Picture | None
    max_tokens: int
    wants_probabilities: bool = False

    def key(self, model: str) -> str:
        """The journal's key for this model's answer."""
        digest = self.picture.digest if self.picture else None
        parts = [model, self.prompt, digest, self.max_tokens, self.wants_probabilities]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass
class Answer:
    text: str
    # For each token of the text: the token, and the log-probabilities of the likeliest tokens in its place.
    tokens: list[tuple[str, dict[str, float]]] = field(default_factory=list)
    refused: bool = False


class TeacherError(OSError):
    """A question got no answer."""


class Unfinished(TeacherError):
    """The model had not begun its answer when it reached the limit on tokens."""

    def __init__(self, question: Question) -> None:
        super().__init__(
            f"the model spent its {question.max_tokens} tokens on thinking, and gave no answer; "
            "raise --max-tokens, to 4000 or so, or use a model that does not think"
        )


def is_still_thinking(text: str) -> bool:
    return "<think>" in text.rpartition("</think>")[2]


class Teacher(Protocol):
    # Names the weights: answers are reused only under the same one.
    identity: str

    def ask(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Answer | TeacherError]]:
        """Answers as they arrive. Raises TeacherError where going on would be pointless."""


def pixels_of(picture: Picture) -> Image.Image:
    """The picture at a size that teachers accept, with none of its file's metadata."""
    image = picture.decode(at_least=MAX_PICTURE_SIDE)
    scale = min(1, MAX_PICTURE_SIDE / max(image.size))
    width = max(MIN_PICTURE_SIDE, round(image.width * scale))
    height = max(MIN_PICTURE_SIDE, round(image.height * scale))
    image = image.resize((width, height))
    image.info = {}
    return image
