"""The audit in Markdown, for the terminal and the card."""

from collections.abc import Iterable, Sequence
from typing import Any

MAX_QUOTED_CHARACTERS = 300
_BOTH_LABELS = {"post": "identical posts", "near_text": "texts, counting near-copies,", "image": "pictures"}


def describe(about: dict[str, Any]) -> str:
    """How a dataset was prepared, and its audit."""
    lines = []
    if "split" in about:
        lines += [f"Split: {about['split']}.", ""]
    if "left_out" in about:
        kept = sum(split["rows"] for split in about["audit"]["splits"].values())
        lines.append(f"- {kept:,} rows kept, {about['left_out']:,} left out")
    lines += [f"- {count:,} rows {note}" for note, count in about.get("notes", {}).items()]
    if unstored := about.get("unstored_columns"):
        lines.append(f"- Columns not stored (see --keep-column): {', '.join(map(quoted, unstored))}")
    return "\n\n".join(["## Rows", "\n".join(lines), *_sections(about["audit"])])


def quoted(text: object) -> str:
    """A user's text as inline code, which no Markdown reader or terminal will run or follow."""
    shortened = str(text)[:MAX_QUOTED_CHARACTERS]
    shown = "".join(character if character.isprintable() else " " for character in shortened)
    shown = shown.replace("`", "'").replace("|", "/")
    return f"`{' '.join(shown.split())}`"


def _sections(report: dict[str, Any]) -> Iterable[str]:
    splits = report["splits"]
    count_names = next(iter(splits.values())).keys()
    rows = [[split, *counts.values()] for split, counts in splits.items()]
    yield _table(["split", *count_names], rows)
    yield "A group is a set of posts joined by copies of a text or a picture."
    if report["copies"]:
        yield "## Rows with a copy elsewhere"
        names = ["rows_of", "in", "exact_text", "near_text", "exact_image", "near_image", "either"]
        yield _table(names, [[entry[name] for name in names] for entry in report["copies"]])
    yield "## Findings"
    yield "\n".join(_findings(report)) or "No post under both labels, no shortcut and no boilerplate."


def _findings(report: dict[str, Any]) -> Iterable[str]:
    for kind, found in report["both_labels"].items():
        if found["rows"]:
            examples = ", ".join(map(quoted, found["examples"][:2]))
            yield (
                f"- {found['distinct']:,} {_BOTH_LABELS[kind]} appear under both labels, in {found['rows']:,} rows "
                f"such as {examples}"
            )
    if report["repeated_ids"]:
        yield f"- {report['repeated_ids']:,} rows share their id with another"
    for shortcut in report["shortcuts"]:
        accuracy = shortcut["balanced_accuracy"]
        yield f"- Shortcut: {quoted(shortcut['by'])} alone predicts the label (balanced accuracy {accuracy:.2f})"
    for boilerplate in report["boilerplate"]:
        line = f"- Boilerplate: {quoted(boilerplate['phrase'])} is in {boilerplate['share']:.0%} of distinct texts"
        if boilerplate["fake_share"] is not None:
            line += f", {boilerplate['fake_share']:.0%} of them fake"
        yield line


def _table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    header = [name.replace("_", " ") for name in names]
    body = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * width for width in widths]
    lines = []
    for cells in (header, rule, *body):
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)
