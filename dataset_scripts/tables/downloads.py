"""Fetch a picture, for users who allow it."""

import time
from http.client import HTTPException
from urllib.request import Request, urlopen

from modeling_shared.pictures import MAX_FILE_BYTES
from modeling_shared.post_error import PostError

TIMEOUT_SECONDS = 30


def download_picture(url: str) -> bytes:
    if not url.lower().startswith(("http://", "https://")):
        raise PostError(f"image {url} is not an http or https URL")
    deadline, data = time.monotonic() + TIMEOUT_SECONDS, bytearray()
    try:
        with urlopen(Request(url, headers={"User-Agent": "fake-news-detection"}), timeout=TIMEOUT_SECONDS) as response:
            while len(data) <= MAX_FILE_BYTES and (piece := response.read1(2**20)):
                data += piece
                if time.monotonic() > deadline:
                    raise TimeoutError(f"not complete after {TIMEOUT_SECONDS} s")
    except (OSError, HTTPException, ValueError) as error:
        raise PostError(f"image {url} could not be fetched: {error}") from error
    return bytes(data)
