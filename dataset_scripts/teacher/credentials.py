"""Which key goes to which server."""

import os
from urllib.parse import urlsplit

from huggingface_hub import get_token

KEY_VARIABLE = "TEACHER_API_KEY"


def api_key_for(base_url: str) -> str | None:
    """$TEACHER_API_KEY if it is set. Otherwise OpenAI's key for OpenAI, the Hub's for Hugging Face, and else none."""
    url = urlsplit(base_url)
    host = (url.hostname or "") if url.scheme == "https" else ""
    is_hugging_face = host == "router.huggingface.co" or host.endswith(".endpoints.huggingface.cloud")
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        if key == get_token() and not is_hugging_face:
            raise ValueError(f"${KEY_VARIABLE} is your Hugging Face token, which is sent to no other server")
        return key
    if is_hugging_face:
        return get_token()
    return os.environ.get("OPENAI_API_KEY") if host == "api.openai.com" else None
