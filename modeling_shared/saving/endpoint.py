"""The two files by which Inference Endpoints serve a repo."""

import inspect
from typing import Any

from transformers import pipeline

REQUIREMENTS = "pillow>=13\npillow-heif>=1.9\ntorch>=2.13,<3\ntransformers>=5.27.1,<6\n"


class EndpointHandler:
    """Takes {"inputs": a post or a list of posts, "parameters": {...}}. A picture is base64, or a data URI."""

    def __init__(self, path: str = "") -> None:
        self.detect = pipeline("fake-news-detection", model=str(path), trust_remote_code=True, reads_files=False)

    def __call__(self, data: dict[str, Any]) -> Any:
        parameters = data.get("parameters") or {}
        if unknown := parameters.keys() - {"top_k", "target_error", "fake_share", "use_verdicts", "transductive"}:
            raise ValueError(f"unknown parameters: {', '.join(unknown)}")
        for name in parameters.keys() & {"target_error", "fake_share"}:  # In a query string they are text.
            parameters[name] = float(parameters[name])
        return self.detect(data["inputs"], **parameters)


def endpoint_files() -> dict[str, str]:
    handler = f"from typing import Any\n\nfrom transformers import pipeline\n\n\n{inspect.getsource(EndpointHandler)}"
    return {"handler.py": handler, "requirements.txt": REQUIREMENTS}
