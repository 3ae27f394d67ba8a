"""Ask a teacher about the least sure posts. Its verdict moves a result only if the checkpoint has learned it."""

import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import logit
from tqdm.auto import tqdm

from dataset_scripts.corpus import Corpus
from dataset_scripts.tables.records import Record
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import json_line
from dataset_scripts.teacher.answers import UnusableAnswer, read_chain, read_verdict
from dataset_scripts.teacher.asking import ask, unanswered
from dataset_scripts.teacher.jobs import DEFAULT_MAX_TOKENS, verdict_question
from dataset_scripts.teacher.journal import open_journal
from dataset_scripts.teacher.prompts import LANGUAGES, fill, language_of, load_prompts
from dataset_scripts.teacher.questions import Answer, Question, Teacher, TeacherError
from modeling_shared.detector.verdicts import NO_CONFIDENCE
from modeling_shared.pipeline_detector import POSTS_PER_BATCH, FakeNewsPipeline, Result
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import FAKE, REAL, clean_text

from .records import detect_records, pictures_or_errors

logger = logging.getLogger(__name__)

NOT_ASKED = TeacherError("the budget of requests was spent")


@dataclass
class Consultant:
    """A teacher, by its public name. `max_requests` is the budget, and `max_tokens` the limit of an answer."""

    teacher: Teacher
    name: str
    max_requests: int | None = None
    max_tokens: int | None = None


class SecondOpinion:
    def __init__(
        self, consultant: Consultant, table: PostTable, detect: FakeNewsPipeline, memory: Path | None, can_weigh: bool
    ) -> None:
        self.consultant = consultant
        self.table = table
        self.detect = detect
        self.memory = memory
        self.prompts = {language: load_prompts(language) for language in LANGUAGES}
        self.pictures = Corpus()  # Keeps embedded pictures on disk while their questions wait.
        config = detect.model.config
        learned = config.verdict_weights() if config.verdicts and can_weigh else None
        self.weights = learned if learned and learned.is_from(consultant.name) else None
        if not self.weights:
            logger.info("The teacher's reasoning is shown, and changes no result")
        if learned and learned.teacher and not self.weights:
            logger.info("This checkpoint weighs the verdicts of %s alone", learned.teacher)

    def add_to(self, results: Iterable[Result], journal_file: Path | None) -> Iterator[Result]:
        """The table's results in order, with "llm" on those that were asked about. They wait in a file meanwhile."""
        with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
            candidates = []
            scored = zip(results, self.table.records(), strict=True)
            for number, (result, record) in enumerate(tqdm(scored, "Scoring", unit=" posts", delay=2, mininterval=1)):
                print(json_line(result), file=waiting)
                if self._is_worth_asking(result):
                    candidates.append((result["score"], number, self._question(record, result)))
            question_of = {number: question for _, number, question in sorted(candidates)}
            least_sure = list(dict.fromkeys(question_of.values()))[: self.consultant.max_requests]
            answers = self._ask(least_sure, journal_file)
            answer_of = {number: answers[question] for number, question in question_of.items() if question in answers}
            logger.info("Asked the teacher about %d rows, the least sure of %d", len(answer_of), len(candidates))

            waiting.seek(0)
            rows = enumerate(zip(map(json.loads, waiting), self.table.records(), strict=True))
            while batch := list(islice(rows, POSTS_PER_BATCH)):
                asked = [(*row, answer_of[number]) for number, row in batch if number in answer_of]
                self._revise(asked)
                yield from (result for _, (result, _) in batch)

    def _is_worth_asking(self, result: Result) -> bool:
        """An unsure post; and within a budget, also one whose label a verdict could turn."""
        if "error" in result or "llm" in result:
            return False
        if result["unsure"] or result["evidence"] or not self.weights or self.consultant.max_requests is None:
            return result["unsure"]
        is_fake = result["label"] == "fake"
        contrary = np.array([[REAL if is_fake else FAKE, NO_CONFIDENCE]])
        return bool(self.weights.weigh(logit([result["fake_probability"]]), contrary)[0] > 0) != is_fake

    def _question(self, record: Record, result: Result) -> Question:
        text = clean_text(self.table.text(record))
        pictures = pictures_or_errors(self.table, record)
        riskiest = pictures[result.get("riskiest_image", 0)] if pictures else None
        picture = self.pictures.spool(riskiest if isinstance(riskiest, Picture) else None)
        prompts = self.prompts[language_of([text])]
        max_tokens = self.consultant.max_tokens
        if self.weights:  # As the verdicts that it learned were asked for.
            prompt = self.weights.prompt or prompts["verdict"]
            return verdict_question(prompt, text, picture, self.weights.with_images, max_tokens)
        if picture is None:
            view = "text"
        elif text:
            view = "cross"
        else:
            view = "image"
        return Question(fill(prompts[view], text), picture, max_tokens or DEFAULT_MAX_TOKENS["reasoning"])

    def _ask(self, questions: list[Question], journal_file: Path | None) -> dict[Question, Answer | TeacherError]:
        teacher = self.consultant.teacher
        with open_journal(journal_file) as journal:
            errors = dict(ask(unanswered(questions, teacher, journal), teacher, journal))
            return {one: journal.get(one.key(teacher.identity)) or errors.get(one) or NOT_ASKED for one in questions}

    def _revise(self, asked: list[tuple[Result, Record, Answer | TeacherError]]) -> None:
        """Show each answer in its result. A post with a verdict is scored again with it."""
        judged = []
        for result, record, answer in asked:
            try:
                if isinstance(answer, TeacherError):
                    raise answer
                if self.weights:
                    judged.append((result, record, read_verdict(answer)))
                else:
                    result["llm"] = {"model": self.consultant.name, "reasoning": read_chain(answer), "weighed": False}
            except (TeacherError, UnusableAnswer) as error:
                result["warnings"].append(f"the teacher gave no {'verdict' if self.weights else 'reasoning'}: {error}")
        records = [record for _, record, _ in judged]
        verdicts = [verdict for _, _, verdict in judged]
        revised = detect_records(self.table, self.detect, self.memory, records, verdicts)
        for (result, _, _), new_result in zip(judged, revised, strict=True):
            result.clear()
            result.update(json.loads(json_line(new_result)))
