"""Which questions a dataset needs, and which rows each answer belongs to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import VIEWS

from ..corpus import SPLITS, Corpus, Row
from .prompts import PLACEHOLDER, fill, language_of, load_prompts
from .questions import Question

DEFAULT_MAX_TOKENS = {"reasoning": 256, "verdict": 16}


@dataclass
class Job:
    """What to ask a teacher about a dataset.

    Args:
        task: "reasoning" (LLM-MRD's chains) or "verdict" (GLPN-LLM's pseudo labels).
        simple: the plain prompt of each paper's ablation.
        splits: by default train for chains, since no other row's chain is read, and all for verdicts.
        posts_per_image: ask about the text of only this many of a picture's posts.
        with_images: show the picture when asking for a verdict. The paper shows the text alone.
    """

    task: str = "reasoning"
    views: Sequence[str] = VIEWS
    simple: bool = False
    language: str | None = None
    prompts_file: Path | None = None
    splits: Sequence[str] | None = None
    posts_per_image: int | None = None
    with_images: bool = False
    max_tokens: int | None = None

    def prompts(self, corpus: Corpus) -> dict[str, str]:
        """The prompt of each column that this job fills."""
        language = self.language or language_of([row.text for row in corpus.rows if row.text])
        prompts = load_prompts(language, self.prompts_file)
        if self.task == "verdict":
            return {"pseudo_label": prompts["verdict_simple" if self.simple else "verdict"]}
        return {f"{view}_reasoning": prompts["generic" if self.simple else view] for view in self.views}

    def questions(self, corpus: Corpus, prompts: dict[str, str]) -> Iterator[tuple[Question, Row, str]]:
        """(question, row, column). Rows that would ask the same, as a picture's posts do, get equal questions."""
        default_splits = SPLITS if self.task == "verdict" else ("train",)
        splits = self.splits or default_splits
        texts_seen: Counter[Picture | None] = Counter()
        for row in corpus.rows:
            if row.split not in splits:
                continue
            text = row.post().text
            if text:
                texts_seen[row.picture] += 1
            over_limit = row.picture and self.posts_per_image and texts_seen[row.picture] > self.posts_per_image
            for column, prompt in prompts.items():
                if over_limit and column != "image_reasoning":
                    continue
                if question := self._question(column, prompt, text, row.picture):
                    yield question, row, column

    def distinct_questions(self, corpus: Corpus, prompts: dict[str, str]) -> list[Question]:
        return list(dict.fromkeys(question for question, _, _ in self.questions(corpus, prompts)))

    def _question(self, column: str, prompt: str, text: str, picture: Picture | None) -> Question | None:
        """What to ask for this column, or None if the post lacks what the column is about."""
        max_tokens = self.max_tokens or DEFAULT_MAX_TOKENS[self.task]
        if column == "pseudo_label":
            return verdict_question(prompt, text, picture, self.with_images, max_tokens)
        if column == "text_reasoning" and text:
            return Question(fill(prompt, text), None, max_tokens)
        if column == "image_reasoning" and picture:
            return Question(prompt.replace(PLACEHOLDER, "").strip(), picture, max_tokens)
        if column == "cross_reasoning" and text and picture:
            return Question(fill(prompt, text), picture, max_tokens)
        return None


def verdict_question(
    prompt: str, text: str, picture: Picture | None, with_images: bool, max_tokens: int | None
) -> Question:
    """A post with no text is judged by its picture in any case."""
    shown = picture if with_images or not text else None
    return Question(fill(prompt, text), shown, max_tokens or DEFAULT_MAX_TOKENS["verdict"], wants_probabilities=True)
