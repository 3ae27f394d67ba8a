"""Fetch a picture, for users who allow it."""

import time

import httpx2

from modeling_shared.posts.pictures import MAX_FILE_BYTES
from modeling_shared.posts.post_error import PostError

TIMEOUT_SECONDS = 30
# Uncompressed, so that a small reply cannot unpack to a huge one.
_HEADERS = {"User-Agent": "fake-news-detection", "Accept-Encoding": "identity"}


def download_picture(url: str) -> bytes:
    """The picture's file, or enough of it to show that it is over the limit."""
    if not url.lower().startswith(("http://", "https://")):
        raise PostError(f"image {url} is not an http or https URL")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    data = bytearray()
    try:
        with httpx2.stream("GET", url, headers=_HEADERS, timeout=TIMEOUT_SECONDS, follow_redirects=True) as response:
            if not response.is_success:
                raise OSError(f"HTTP {response.status_code}")
            for piece in response.iter_raw():
                data += piece
                if len(data) > MAX_FILE_BYTES:
                    break
                if time.monotonic() > deadline:
                    raise TimeoutError(f"not complete after {TIMEOUT_SECONDS} s")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise PostError(f"image {url} could not be fetched: {error}") from error
    return bytes(data)
