"""A teacher behind any OpenAI-compatible server."""

import json
import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import NoReturn

from modeling_shared.posts.post_error import PostError

from .chat_client import ChatClient, NoReply, Reply
from .chat_protocol import OPTIONAL_FIELDS, read_completion, request_body, retry_after
from .credentials import KEY_VARIABLE
from .questions import Answer, Question, TeacherError

logger = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 600
MAX_FAILURES_IN_A_ROW = 20


class Retry(TeacherError):
    """Asking again may work."""


class Hopeless(TeacherError):
    """No other question would fare better."""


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
        for attempt in range(self.retries):
            try:
                return self._request(question)
            except Retry:
                backoff = min(FIRST_BACKOFF_SECONDS * 2**attempt, MAX_BACKOFF_SECONDS)
                self._stopped.wait(backoff * random.uniform(0.5, 1))
        return self._request(question)

    def _request(self, question: Question, suspects: frozenset[str] = frozenset()) -> Answer:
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
            answer = _read_answer(reply)
            if confirmed := suspects - self._refused_fields:
                logger.warning("The server refuses %s; going on without", ", ".join(sorted(confirmed)))
                self._refused_fields |= confirmed
            return answer
        named_fields = [name for name in OPTIONAL_FIELDS if name in body and name in reply.text]
        if reply.status in (400, 422) and named_fields:
            # An error may merely echo the request, so a field is dropped for good only if that helps.
            return self._request(question, suspects.union(named_fields))
        self._raise_for_status(reply)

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

    def _raise_for_status(self, reply: Reply) -> NoReturn:
        status = reply.status
        if status in (408, 409, 429) or status >= 500:
            seconds = retry_after(reply.retry_after)
            if seconds > MAX_RETRY_AFTER_SECONDS:
                raise Hopeless(f"HTTP {status}: the server asks for a wait of {seconds:.0f} s; run again after it")
            self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)
            raise Retry(f"HTTP {status}")
        redacted = reply.text.replace(self.client.key, "***") if self.client.key else reply.text
        escaped = ascii(redacted)[1:-1]  # Less the quotes.
        message = f"HTTP {status}: {escaped[:200]}"
        if status in (400, 413, 422):
            raise TeacherError(message)
        raise Hopeless(f"{message}. Check --base-url, --teacher and ${KEY_VARIABLE}")


def _read_answer(reply: Reply) -> Answer:
    try:
        return read_completion(json.loads(reply.text))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Retry("the reply is not a chat completion") from None
