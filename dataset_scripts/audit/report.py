"""The audit in Markdown, for the terminal and the card."""

from collections.abc import Iterable, Sequence
from typing import Any

MAX_QUOTED_CHARACTERS = 300
_BOTH_LABELS = {"post": "identical posts", "near_text": "texts, counting near-copies,", "image": "pictures"}


def describe(about: dict[str, Any]) -> str:
    """How a dataset was prepared, and its audit."""
    lines = [f"Split: {about['split']}.", ""] if "split" in about else []
    if "left_out" in about:
        kept = sum(split["rows"] for split in about["audit"]["splits"].values())
        lines.append(f"- {kept:,} rows kept, {about['left_out']:,} left out")
    lines += [f"- {count:,} rows {note}" for note, count in about.get("notes", {}).items()]
    if unstored := about.get("unstored_columns"):
        lines.append(f"- Columns not stored (see --keep-column): {', '.join(map(quoted, unstored))}")
    return "\n\n".join(["## Rows", "\n".join(lines), *_sections(about["audit"])])


def quoted(text: object) -> str:
    """A user's text as inline code, which no Markdown reader or terminal will run or follow."""
    shown = "".join(character if character.isprintable() else " " for character in str(text)[:MAX_QUOTED_CHARACTERS])
    shown = shown.replace("`", "'").replace("|", "/")
    return f"`{' '.join(shown.split())}`"


def _sections(report: dict[str, Any]) -> Iterable[str]:
    splits = report["splits"]
    yield _table(["split", *next(iter(splits.values()))], [[name, *counts.values()] for name, counts in splits.items()])
    yield "A group is a set of posts joined by copies of a text or a picture."
    if report["copies"]:
        yield "## Rows with a copy elsewhere"
        names = ["rows_of", "in", "exact_text", "near_text", "exact_image", "near_image", "either"]
        yield _table(names, [[entry[name] for name in names] for entry in report["copies"]])
    findings = [
        f"- {found['distinct']:,} {_BOTH_LABELS[kind]} appear under both labels, in {found['rows']:,} rows "
        f"such as {', '.join(map(quoted, found['examples'][:2]))}"
        for kind, found in report["both_labels"].items()
        if found["rows"]
    ]
    if report["repeated_ids"]:
        findings.append(f"- {report['repeated_ids']:,} rows share their id with another")
    findings += [
        f"- Shortcut: {quoted(one['by'])} alone predicts the label (balanced accuracy {one['balanced_accuracy']:.2f})"
        for one in report["shortcuts"]
    ]
    findings += [
        f"- Boilerplate: {quoted(one['phrase'])} is in {one['share']:.0%} of distinct texts"
        + ("" if one["fake_share"] is None else f", {one['fake_share']:.0%} of them fake")
        for one in report["boilerplate"]
    ]
    yield "## Findings"
    yield "\n".join(findings) or "No post under both labels, no shortcut and no boilerplate."


def _table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [[name.replace("_", " ") for name in names]]
    cells += [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
