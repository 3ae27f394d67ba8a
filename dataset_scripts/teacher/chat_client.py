"""One request to an OpenAI-compatible server, through the openai package."""

import time
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from .credentials import api_key_for

MAX_RESPONSE_BYTES = 2**24


class Reply(NamedTuple):
    status: int
    text: str
    retry_after: str | None = None


class NoReply(OSError):
    """The server could not be reached, or did not finish its reply."""


class ChatClient:
    """Sends chat requests, each once.

    The package's own retries are off: they ignore a request budget, and do not pause the other threads.
    """

    def __init__(self, base_url: str, timeout: float, connections: int) -> None:
        url = urlsplit(base_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("--base-url must start with http:// or https://, as in http://localhost:8000/v1")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.key = api_key_for(base_url)
        self.timeout = timeout
        limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections)
        self.client = openai.OpenAI(
            api_key=self.key or "none",  # Without one it would take $OPENAI_API_KEY, whatever the server.
            base_url=url._replace(path=path, query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            timeout=timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(limits=limits, follow_redirects=False),
        )
        # It would also send any server the organisation, the project and the headers in $OPENAI_* variables.
        self.headers: dict[str, Any] = dict.fromkeys(self.client.default_headers, openai.omit)
        self.headers["Content-Type"] = "application/json"
        self.headers["User-Agent"] = "fake-news-detection"
        self.headers["Authorization"] = f"Bearer {self.key}" if self.key else openai.omit

    def complete(self, body: dict[str, Any]) -> Reply:
        """Send one request. Raises NoReply if no whole reply comes in time.

        The reply is read in pieces, since the package's timeout is for each piece and it has no limit on size.
        """
        deadline = time.monotonic() + self.timeout
        data = bytearray()
        try:
            with self.client.chat.completions.with_streaming_response.create(
                **body, extra_headers=self.headers
            ) as response:
                for piece in response.iter_bytes():
                    data += piece
                    if len(data) > MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                        raise NoReply("the reply is too long or too slow")
        except openai.APIStatusError as error:
            return Reply(error.status_code, error.response.text, error.response.headers.get("Retry-After"))
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise NoReply(f"no reply within {self.timeout:g} s") from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise NoReply(f"the server cannot be reached ({type(error.__cause__ or error).__name__})") from None
        return Reply(200, data.decode(errors="replace"))
