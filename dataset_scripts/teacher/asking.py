"""Put to a teacher the questions that the journal cannot answer."""

from collections.abc import Iterator, Sequence

from tqdm.auto import tqdm

from .journal import Journal
from .questions import Question, Teacher, TeacherError, Unfinished

# Each such answer is paid for, and of no use.
MAX_UNFINISHED_IN_A_ROW = 5


def unanswered(questions: Sequence[Question], teacher: Teacher, journal: Journal) -> list[Question]:
    """Those that have failed before come last, so that they cannot keep a run from the others."""
    todo = [question for question in questions if journal.get(question.key(teacher.identity)) is None]
    return sorted(todo, key=lambda question: journal.count_failures(question.key(teacher.identity)))


def ask(
    questions: Sequence[Question], teacher: Teacher, journal: Journal
) -> Iterator[tuple[Question, TeacherError | None]]:
    """Journal each answer, and yield its question with the error if it failed. Raises TeacherError to stop early."""
    if not questions:
        return
    unfinished_in_a_row = 0
    answers = teacher.ask(questions)
    for question, answer in tqdm(answers, "Asking", len(questions), unit=" questions", delay=1, mininterval=1):
        key = question.key(teacher.identity)
        if isinstance(answer, TeacherError):
            journal.add_failure(key)
            yield question, answer
        else:
            journal.put(key, answer)
            yield question, None
        unfinished_in_a_row = unfinished_in_a_row + 1 if isinstance(answer, Unfinished) else 0
        if unfinished_in_a_row == MAX_UNFINISHED_IN_A_ROW:
            raise Unfinished(question)
