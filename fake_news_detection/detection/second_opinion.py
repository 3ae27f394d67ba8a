"""A teacher's reasoning on the posts that a checkpoint is unsure of. It is shown, and changes no answer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from dataset_scripts.teacher.answers import UnusableAnswer, read_chain
from dataset_scripts.teacher.jobs import DEFAULT_MAX_TOKENS
from dataset_scripts.teacher.prompts import LANGUAGES, fill, language_of, load_prompts
from dataset_scripts.teacher.questions import Question, Teacher, TeacherError
from modeling_shared.pipeline_detector import POSTS_PER_BATCH, Result
from modeling_shared.posts.post import Post


@dataclass
class SecondOpinion:
    teacher: Teacher
    name: str

    def __post_init__(self) -> None:
        self.prompts = {language: load_prompts(language) for language in LANGUAGES}

    def add_to(self, scored: Iterable[tuple[Result, Post | None]]) -> Iterator[Result]:
        """The same results in order, with "llm" on those whose post is given."""
        waiting = iter(scored)
        while batch := list(islice(waiting, POSTS_PER_BATCH)):
            asked = [(result, self._question(post)) for result, post in batch if post]
            distinct = list(dict.fromkeys(question for _, question in asked))
            answers = dict(self.teacher.ask(distinct)) if distinct else {}
            for result, question in asked:
                try:
                    answer = answers[question]
                    if isinstance(answer, TeacherError):
                        raise answer
                    result["llm"] = {"model": self.name, "reasoning": read_chain(answer)}
                except (TeacherError, UnusableAnswer) as error:
                    result["warnings"].append(f"the teacher gave no reasoning: {error}")
            for result, _ in batch:
                yield result

    def _question(self, post: Post) -> Question:
        if post.picture is None:
            view = "text"
        elif post.text:
            view = "cross"
        else:
            view = "image"
        language = language_of([post.text])
        prompt = fill(self.prompts[language][view], post.text)
        return Question(prompt, post.picture, DEFAULT_MAX_TOKENS["reasoning"])
