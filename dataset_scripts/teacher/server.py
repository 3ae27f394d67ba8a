"""A teacher behind any OpenAI-compatible server."""

import json
import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from modeling_shared.posts.post_error import PostError

from .chat_client import ChatClient, NoReply, Reply
from .chat_protocol import Completion, read_completion, request_body, retry_after
from .questions import Answer, Question, TeacherError, Unfinished, is_still_thinking
from .server_errors import Hopeless, Retry, error_of, is_filtered, refused_fields

logger = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 600
MAX_FAILURES_IN_A_ROW = 20
TRIVIAL_QUESTION = Question("What is one plus one? Reply with the number alone.", None, max_tokens=24)


class NotSent(Exception):
    """The run has stopped, or spent its requests."""


class ServerTeacher:
    """Asks a server from several threads, with retries.

    `max_requests` counts retries too, since a request that timed out may still be billed.
    """

    def __init__(
        self,
        model: str,
        base_url: str,
        concurrency: int = 8,
        timeout: float = 120,
        retries: int = 5,
        max_requests: int | None = None,
    ) -> None:
        self.identity = self.model = model
        self.client = ChatClient(base_url, timeout, concurrency)
        self.concurrency = concurrency
        self.retries = retries
        self._budget = None if max_requests is None else threading.Semaphore(max_requests)
        self._refused_fields: frozenset[str] = frozenset()
        self._quiet_until = 0.0
        self._thinks: bool | None = None
        self._probe_lock = threading.Lock()
        self._stopped = threading.Event()

    def ask(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Answer | TeacherError]]:
        """Yield answers as they arrive.

        A new question goes out only once an answer has been taken, so a crash loses at most `concurrency`.
        """
        waiting = iter(questions)
        failures_in_a_row = 0
        reason_to_stop = None
        in_flight: dict[Future[Answer], Question] = {}
        self._stopped.clear()
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                while True:
                    free_slots = 0 if reason_to_stop else self.concurrency - len(in_flight)
                    for question in islice(waiting, free_slots):
                        in_flight[pool.submit(self._answer, question)] = question
                    if not in_flight:
                        break
                    for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
                        question = in_flight.pop(future)
                        try:
                            yield question, future.result()
                            failures_in_a_row = 0
                        except NotSent:
                            continue
                        except TeacherError as error:
                            # A rejected picture may be that picture's fault, so it does not count.
                            if isinstance(error, Retry) or not question.picture:
                                failures_in_a_row += 1
                            if isinstance(error, Hopeless) or failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                                reason_to_stop = error
                                self._stopped.set()
                            yield question, error
            finally:
                self._stopped.set()
        if reason_to_stop:
            raise reason_to_stop

    def _answer(self, question: Question) -> Answer:
        """An answer that the limit cut short is kept, unless what it has is thinking."""
        answer, is_cut_short, has_thought = self._complete(question)
        has_no_answer = not answer.text.rpartition("</think>")[2].strip()
        if is_still_thinking(answer.text) or (is_cut_short and has_no_answer):
            raise Unfinished(question)
        if is_cut_short and not has_thought and self._thinks_unmarked():
            raise Unfinished(question)
        return answer

    def _thinks_unmarked(self) -> bool:
        """Where a chat template opens the thinking, it looks like an answer. A trivial question tells them apart."""
        with self._probe_lock:
            if self._thinks is None:
                _, is_cut_short, has_thought = self._complete(TRIVIAL_QUESTION)
                self._thinks = is_cut_short or has_thought
            return self._thinks

    def _complete(self, question: Question) -> Completion:
        for attempt in range(self.retries):
            try:
                return self._request(question)
            except Retry:
                backoff = min(FIRST_BACKOFF_SECONDS * 2**attempt, MAX_BACKOFF_SECONDS)
                self._stopped.wait(backoff * random.uniform(0.5, 1))
        return self._request(question)

    def _request(self, question: Question, suspects: frozenset[str] = frozenset()) -> Completion:
        """Ask once, without the `suspects`: optional fields that an error has named."""
        self._wait_for_turn()
        try:
            body = request_body(question, self.model, suspects | self._refused_fields)
            reply = self.client.complete(body)
        except PostError as error:
            raise TeacherError(str(error)) from None
        except NoReply as error:
            raise Retry(str(error)) from None
        if reply.status == 200:
            completion = _read_reply(reply)
            if confirmed := suspects - self._refused_fields:
                logger.warning("The server refuses %s; going on without", ", ".join(sorted(confirmed)))
                self._refused_fields |= confirmed
            return completion
        if is_filtered(reply):
            return Completion(Answer("", refused=True), is_cut_short=False, has_thought=False)
        if named_fields := refused_fields(reply, body):
            # An error may merely echo the request, so a field is dropped for good only if that helps.
            return self._request(question, suspects.union(named_fields))
        failure = error_of(reply, question, self.client.key)
        if isinstance(failure, Retry):
            self._heed_retry_after(reply)
        raise failure

    def _wait_for_turn(self) -> None:
        """Wait out any Retry-After, and take one request from the budget. Raises NotSent if none may go out."""
        # One Retry-After quiets every thread: the limit is the account's, not the question's.
        while not self._stopped.is_set():
            pause = self._quiet_until - time.monotonic()
            if pause <= 0:
                break
            self._stopped.wait(pause)
        if self._stopped.is_set():
            raise NotSent
        if self._budget and not self._budget.acquire(blocking=False):
            raise NotSent

    def _heed_retry_after(self, reply: Reply) -> None:
        seconds = retry_after(reply.retry_after)
        if seconds > MAX_RETRY_AFTER_SECONDS:
            raise Hopeless(f"HTTP {reply.status}: the server asks for a wait of {seconds:.0f} s; run again after it")
        self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)


def _read_reply(reply: Reply) -> Completion:
    try:
        return read_completion(json.loads(reply.text))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Retry("the reply is not a chat completion") from None
