"""Results as the page shows them. The template escapes every text."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Template

from fake_news_memory.memory import Memory
from modeling_shared.pipeline_detector import Result
from modeling_shared.posts.pictures import Picture

from ..detection.records import RESULT_KEYS
from ..thumbnails import thumbnail_url
from .desk import Item, ranked

QUEUE_HEADER = ["row", "P(fake)", "status", "copies", "text"]
PICTURE_SIDE = 320
VERDICTS_SHOWN = 3
_RELATIONS = {
    "copy": "copies",
    "repeats": "repeats",
    "disputes": "disputes",
    "differs": "differs from",
    "related": "resembles",
}
_PANEL = Template(Path(__file__).with_name("panel.html").read_text(encoding="utf-8"), autoescape=True)


def result_panel(result: Result, text: str | None, picture: Picture | None, memory: Memory) -> str:
    verdicts = [
        {**match, "picture": thumbnail_url(Picture.of((memory.get(match["id"]) or {}).get("thumbnail")), PICTURE_SIDE)}
        for match in result["evidence"][:VERDICTS_SHOWN]
    ]
    return _PANEL.render(
        result=result,
        standing=_standing(result) if verdicts else None,
        text=text or "",
        picture=thumbnail_url(picture, PICTURE_SIDE),
        verdicts=verdicts,
    )


def queue_rows(items: list[Item]) -> list[list[Any]]:
    sizes = Counter(item.group for item in items)
    return [
        [
            item.row,
            "" if item.post is None else f"{item.result['fake_probability']:.2f}",
            _status(item),
            f"{sizes[item.group]} like row {item.group}" if sizes[item.group] > 1 else "",
            item.result.get("error") or item.text[:160] or "(a picture)",
        ]
        for item in ranked(items)
    ]


def exported_rows(items: list[Item]) -> list[Result]:
    """In the queue's order, each after what the review adds. The table's own columns of those names get a prefix.

    So do "path" and "meta", and nested cells become text: Gradio takes a dict with those keys for a file to serve.
    """
    rows = []
    for item in ranked(items):
        row: Result = {"row": item.row, "group": item.group, "verdict": item.verdict}
        for name, value in item.result.items():
            if name not in RESULT_KEYS and isinstance(value, dict | list | tuple):
                value = json.dumps(value, ensure_ascii=False, default=str)
            while name in row or name in ("path", "meta"):
                name = f"input_{name}"
            row[name] = value
        rows.append(row)
    return rows


def _status(item: Item) -> str:
    result = item.result
    if item.verdict or item.post is None:
        return f"marked {item.verdict}" if item.verdict else "error"
    if result["evidence"]:
        return _standing(result)
    return "unsure" if result["unsure"] else f"likely {result['label']}"


def _standing(result: Result) -> str:
    """How a post stands to its best match, as in "disputes a fake post"."""
    if not result["unsure"]:
        return f"repost of a {result['label']} post"
    best = result["evidence"][0]
    return f"{_RELATIONS[best['relation']]} a {best['label'] or 'checked'} post"
