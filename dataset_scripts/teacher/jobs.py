"""Which questions a dataset needs, and which rows each answer belongs to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from modeling_shared.posts.post import VIEWS

from ..corpus import SPLITS, Corpus, Row
from .prompts import PLACEHOLDER, fill, language_of, load_prompts
from .questions import Question

DEFAULT_MAX_TOKENS = {"reasoning": 256, "verdict": 16}


@dataclass
class Job:
    """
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
        prompts = load_prompts(self.language or language_of([r.text for r in corpus.rows if r.text]), self.prompts_file)
        if self.task == "verdict":
            return {"pseudo_label": prompts["verdict_simple" if self.simple else "verdict"]}
        return {f"{view}_reasoning": prompts["generic" if self.simple else view] for view in self.views}

    def questions(self, corpus: Corpus, prompts: dict[str, str]) -> Iterator[tuple[Question, Row, str]]:
        """(question, row, column). Rows that would ask the same, as a picture's posts do, get equal questions."""
        splits = self.splits or (SPLITS if self.task == "verdict" else ["train"])
        max_tokens = self.max_tokens or DEFAULT_MAX_TOKENS[self.task]
        asked: Counter[object] = Counter()
        for row in corpus.rows:
            if row.split not in splits:
                continue
            text, picture = row.post().text, row.picture
            asked[picture] += bool(text)
            over_limit = bool(picture and self.posts_per_image and asked[picture] > self.posts_per_image)
            for column, prompt in prompts.items():
                if column == "image_reasoning":
                    if picture:
                        yield Question(prompt.replace(PLACEHOLDER, "").strip(), picture, max_tokens), row, column
                elif over_limit:
                    continue
                elif column == "pseudo_label":
                    shown = picture if self.with_images or not text else None
                    yield Question(fill(prompt, text), shown, max_tokens, wants_probabilities=True), row, column
                elif text and (picture or column == "text_reasoning"):
                    yield (
                        Question(fill(prompt, text), picture if column == "cross_reasoning" else None, max_tokens),
                        row,
                        column,
                    )
