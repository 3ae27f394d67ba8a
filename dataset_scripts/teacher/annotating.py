"""Ask a teacher what the journal cannot answer, then fill the dataset from the journal."""

from collections import Counter
from pathlib import Path

from ..card import read_card
from ..corpus import Row
from ..storage import read_dataset
from .answers import UnusableAnswer, read_chain, read_verdict
from .asking import ask, unanswered
from .columns import editing, record_source, set_answer
from .jobs import Job
from .journal import JOURNAL_FILE, Journal, open_journal
from .prompts import count_han
from .questions import Answer, Question, Teacher, TeacherError


def estimate(folder: Path, job: Job, teacher: Teacher, max_requests: int | None = None) -> Counter[str]:
    """What a run would cost. Nothing is asked, loaded or written."""
    read_card(folder)
    corpus = read_dataset(folder)
    questions = job.distinct_questions(corpus, job.prompts(corpus))
    with open_journal(folder / JOURNAL_FILE, create=False) as journal:
        todo = unanswered(questions, teacher, journal)
    report = Counter({"questions already answered": len(questions) - len(todo), "requests to send": 0})
    for question in todo[:max_requests]:
        han_characters = count_han(question.prompt)
        report["requests to send"] += 1
        report["pictures to send, whose tokens depend on the model"] += question.picture is not None
        report["text tokens to send, roughly"] += han_characters + (len(question.prompt) - han_characters) // 4
        report["tokens to receive, at most"] += question.max_tokens
    return report


def annotate(
    folder: Path, job: Job, teacher: Teacher, name: str, max_requests: int | None = None, embedder: str | None = None
) -> tuple[Counter[str], TeacherError | None]:
    """Ask the job's unanswered questions, and write every answer into the dataset.

    Returns the counts of what happened, and the error that ended the asking early, if one did.
    """
    read_card(folder)
    corpus = read_dataset(folder)
    prompts = job.prompts(corpus)
    questions = job.distinct_questions(corpus, prompts)
    if not questions:
        raise ValueError(f"no row of {folder} in the chosen splits has what these prompts ask about")
    with open_journal(folder / JOURNAL_FILE) as journal:
        todo = unanswered(questions, teacher, journal)
        report = Counter({"questions answered earlier": len(questions) - len(todo)})
        stopped = _ask(todo[:max_requests], teacher, journal, report)
        # Read afresh, under the lock: another job may have changed the dataset during those hours.
        with editing(folder, embedder) as latest:
            for question, row, column in job.questions(latest, prompts):
                if answer := journal.get(question.key(teacher.identity)):
                    outcome = _fill(row, column, answer)
                    report[f"{column} {outcome}"] += 1
            for column, prompt in prompts.items():
                source = {"model": name, "prompt": prompt} | ({"with_images": True} if job.with_images else {})
                record_source(latest, column, source, report[f"{column} set"])
        report["questions still unanswered; run again to ask them"] = len(unanswered(todo, teacher, journal))
    return +report, stopped  # The plus drops counts of zero.


def _ask(questions: list[Question], teacher: Teacher, journal: Journal, report: Counter[str]) -> TeacherError | None:
    """Count the answers. Returns the error that stopped the teacher, or the last if nothing was ever answered."""
    failure = None
    try:
        for _, error in ask(questions, teacher, journal):
            failure = error or failure
            report[f"questions failed: {error}" if error else "questions answered now"] += 1
    except TeacherError as error:
        return error
    answered = report["questions answered now"] + report["questions answered earlier"]
    return None if answered else failure


def _fill(row: Row, column: str, answer: Answer) -> str:
    """Set the column from the answer. Returns the outcome, in the report's words."""
    try:
        if column == "pseudo_label":
            label, confidence = read_verdict(answer)
            set_answer(row, column, label)
            set_answer(row, "pseudo_confidence", confidence)
        else:
            set_answer(row, column, read_chain(answer))
    except UnusableAnswer as fault:
        return f"kept its earlier answer: {fault}" if column in row.columns else f"left null: {fault}"
    return "set"
