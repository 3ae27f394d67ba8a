"""The documented calls in Gradio's protocol, for `gradio_client`. The page does not use them."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from gradio_client.utils import is_http_url_like

from .calls import Calls
from .tables import Upload
from .uploads import MAX_UPLOAD_BYTES

DAY = 24 * 3600


def mount_gradio_api(app: FastAPI, calls: Calls) -> None:
    def upload(path: str) -> Upload:
        return Upload(Path(path).name, calls.desk.uploads.add(Path(path).read_bytes()))

    def score(text: str | None = None, image: str | None = None) -> Any:
        return calls.score(text, [Path(image).read_bytes()] if image else [])

    def mark(
        label: str,
        text: str | None = None,
        image: str | None = None,
        note: str | None = None,
        request: gr.Request | None = None,
    ) -> Any:
        login = request.request.state.login if request and request.request else None
        return calls.mark(label, text, [Path(image).read_bytes()] if image else [], note, login)

    def rank(table: str, pictures: list[str] | None = None) -> Any:
        if not table:
            raise ValueError("upload a table")
        return calls.rank(upload(table), [upload(picture) for picture in pictures or []])

    with gr.Blocks(analytics_enabled=False, delete_cache=(DAY, DAY)) as blocks:
        label, text, note = gr.Textbox(), gr.Textbox(), gr.Textbox()
        file, files = _uploads_only(gr.File()), _uploads_only(gr.File(file_count="multiple"))
        answer, button = gr.JSON(), gr.Button()
        inputs: dict[Any, list[Any]] = {score: [text, file], mark: [label, text, file, note], rank: [file, files]}
        for handle, components in inputs.items():
            button.click(_explained(handle), components, answer, api_name=handle.__name__)
    blocks.queue(default_concurrency_limit=16)
    gr.mount_gradio_app(app, blocks, "/", max_file_size=MAX_UPLOAD_BYTES, ssr_mode=False, show_error=False)


def _uploads_only(component: gr.File) -> gr.File:
    """Gradio would download any URL that is given as a file."""
    move_to_cache = component.async_move_resource_to_block_cache

    async def move_upload_to_cache(url_or_file_path: str | Path | None) -> str | None:
        if is_http_url_like(url_or_file_path):
            raise gr.Error("a file must be uploaded; the app fetches no URL", print_exception=False)
        return await move_to_cache(url_or_file_path)

    component.async_move_resource_to_block_cache = move_upload_to_cache  # type: ignore[method-assign]
    return component


def _explained(handle: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(handle)
    def handled(*args: Any, **kwargs: Any) -> Any:
        try:
            return handle(*args, **kwargs)
        except (ValueError, OSError) as error:
            raise gr.Error(str(error), print_exception=False) from None

    return handled
