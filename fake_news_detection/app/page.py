"""The Gradio page, and its HTTP API."""

import tempfile
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import escape

from dataset_scripts.tables.errors import TableError
from dataset_scripts.tables.writing import write_table
from fake_news_memory.posts import WrittenPost
from modeling_shared.posts.post import LABELS

from .desk import Desk, Item
from .panels import QUEUE_HEADER, exported_rows, queue_rows, result_panel
from .uploads import UploadedTable

MAX_UPLOAD = "100mb"
DAY = 24 * 3600
INTRODUCTION = """\
# Fake-news review
The model scores patterns, and the memory matches your earlier verdicts. **Neither verifies facts.**"""
# Only the documented calls are the API.
ON_PAGE: dict[str, Any] = {"api_visibility": "private"}


def serve(desk: Desk, host: str, port: int | None) -> gr.Blocks:
    with gr.Blocks(
        title="Fake-news review", analytics_enabled=False, fill_width=True, delete_cache=(DAY, 30 * DAY)
    ) as page:
        gr.Markdown(INTRODUCTION)
        queue, queue_view = gr.State([]), _queue_view()
        with gr.Tab("One post"):
            _post_tab(desk, queue, queue_view)
        with gr.Tab("Queue"):
            _queue_tab(desk, queue, queue_view)
        _api(desk)
    page.queue(default_concurrency_limit=16).launch(
        server_name=host,
        server_port=port,
        share=False,
        ssr_mode=False,
        max_file_size=MAX_UPLOAD,
        footer_links=[],
        quiet=True,
        prevent_thread_lock=True,
    )
    return page


def explained(handle: Callable[..., Any]) -> Callable[..., Any]:
    """Bad input is told to the user. Gradio shows an error's message as HTML."""

    @wraps(handle)
    def handled(*args: Any, **kwargs: Any) -> Any:
        try:
            return handle(*args, **kwargs)
        except (ValueError, OSError) as error:
            raise gr.Error(str(escape(error)), print_exception=False) from None

    return handled


def _queue_view() -> gr.Dataframe:
    widths: list[str | int] = ["8%", "12%", "19%", "18%", "43%"]
    return gr.Dataframe(
        headers=QUEUE_HEADER,
        type="array",
        interactive=False,
        wrap=True,
        max_height=680,
        column_widths=widths,
        latex_delimiters=[],
        buttons=[],
        elem_id="queue",
        render=False,
    )


def _verdict_controls() -> tuple[gr.Textbox, dict[str, gr.Button]]:
    note = gr.Textbox(label="Note", show_label=False, container=False, placeholder="A note, kept with the verdict")
    with gr.Row():
        return note, {label: gr.Button(f"Mark {label}") for label in reversed(LABELS)}


def _post_tab(desk: Desk, queue: gr.State, queue_view: gr.Dataframe) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            text = gr.Textbox(label="Post", lines=4)
            # A File, since an Image would encode the picture again, and has no limit on its pixels.
            picture = gr.File(label="Picture", height=140, elem_id="picture")
            check = gr.Button("Check", variant="primary")
            note, marks = _verdict_controls()
        with gr.Column(scale=3):
            panel = gr.HTML(elem_id="result")

    @explained
    def show(text: str, picture: str | None) -> str:
        return result_panel(desk.score(text, picture), text, WrittenPost.of(text, picture).picture, desk.memory)

    @explained
    def mark(label: str, text: str, picture: str | None, note: str, items: list[Item]) -> tuple[str, str, Any]:
        desk.add_verdict(text, picture, label, note)
        desk.refresh(items, WrittenPost.of(text, picture), label)
        return show(text, picture), "", queue_rows(items)

    check.click(show, [text, picture], panel, **ON_PAGE)
    for label, button in marks.items():
        button.click(partial(mark, label), [text, picture, note, queue], [panel, note, queue_view], **ON_PAGE)


def _queue_tab(desk: Desk, queue: gr.State, queue_view: gr.Dataframe) -> None:
    chosen = gr.State(None)
    with gr.Row(equal_height=True):
        table = gr.File(label="Spreadsheet: text, and optionally id and image", height=140, elem_id="table")
        pictures = gr.File(label="Its pictures", file_count="multiple", height=140, elem_id="pictures")
        with gr.Column():
            rank, export = gr.Button("Rank for review", variant="primary"), gr.Button("Export the queue")
            exported = gr.File(show_label=False, visible=False, interactive=False, elem_id="exported")
    with gr.Row():
        with gr.Column(scale=3):
            queue_view.render()
        with gr.Column(scale=2):
            note, marks = _verdict_controls()
            panel = gr.HTML("Click a row to review it.", elem_id="review")

    def panel_of(item: Item) -> str:
        return result_panel(item.result, item.text, item.picture, desk.memory)

    @explained
    def load(table: str | None, pictures: list[str] | None, progress: gr.Progress = gr.Progress()) -> tuple:  # noqa: B008
        items = _read_queue(desk, table, pictures, lambda *done: progress(done, "Scoring", unit="posts"))
        return items, queue_rows(items), None, "Click a row to review it."

    def choose(items: list[Item], event: gr.SelectData) -> tuple[Item, str]:
        item = items[int(event.row_value[0]) - 1]  # Not the event's index: the user may have sorted the table.
        return item, panel_of(item)

    @explained
    def mark(label: str, items: list[Item], item: Item | None, note: str) -> tuple[Any, Item, str, str]:
        if item is None:
            raise ValueError("click a row first")
        desk.mark(items, item, label, note)
        return queue_rows(items), item, panel_of(item), ""  # A row clicked meanwhile must not stay chosen unseen.

    @explained
    def save(items: list[Item]) -> gr.File:
        if not items:
            raise ValueError("rank a spreadsheet first")
        with tempfile.TemporaryDirectory() as folder:
            write_table(exported_rows(items), path := Path(folder, "queue.csv"))
            return gr.File(exported.move_resource_to_block_cache(path), visible=True)

    rank.click(load, [table, pictures], [queue, queue_view, chosen, panel], **ON_PAGE)
    queue_view.select(choose, queue, [chosen, panel], **ON_PAGE)
    export.click(save, queue, exported, **ON_PAGE)
    for label, button in marks.items():
        button.click(partial(mark, label), [queue, chosen, note], [queue_view, chosen, panel, note], **ON_PAGE)


def _api(desk: Desk) -> None:
    def score(text: str | None = None, image: str | None = None) -> Any:
        return desk.score(text, image)

    def mark(label: str, text: str | None = None, image: str | None = None, note: str | None = None) -> Any:
        return {"id": desk.add_verdict(text, image, label, note)}

    def rank(table: str, pictures: list[str] | None = None) -> Any:
        return exported_rows(_read_queue(desk, table, pictures, lambda done, total: None))

    with gr.Row(visible=False):
        label, text, note = gr.Textbox(), gr.Textbox(), gr.Textbox()
        file, files, answer, call = gr.File(), gr.File(file_count="multiple"), gr.JSON(), gr.Button()
    calls: dict[Any, list[Any]] = {score: [text, file], mark: [label, text, file, note], rank: [file, files]}
    for handle, inputs in calls.items():
        call.click(explained(handle), inputs, answer, api_name=handle.__name__)


def _read_queue(
    desk: Desk, table: str | None, pictures: list[str] | None, advance: Callable[[int, int], object]
) -> list[Item]:
    if not table:
        raise ValueError("upload a spreadsheet first")
    try:
        return desk.read_queue(UploadedTable(table, pictures or []), advance)
    except TableError as error:  # Told again without the server's path, and without the command line's flags.
        raise TableError(Path(error.path.name), error.cause, error.edit) from None
