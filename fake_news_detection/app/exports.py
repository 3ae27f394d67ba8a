"""A queue as rows, in the order of review. It is made anew for each request."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dataset_scripts.tables.writing import write_table

from .queues import Queues
from .standing import standing_verdicts

REVIEW_COLUMNS = ("verdict", "note", "reviewer", "link", "row", "group")


def export_queue(queues: Queues, queue: int, path: Path) -> None:
    post_columns = json.loads(queues.about(queue)["columns"])
    write_table(exported_rows(queues, queue), path, first=[*post_columns, *REVIEW_COLUMNS])


def exported_rows(
    queues: Queues, queue: int, review_columns: Collection[str] = REVIEW_COLUMNS, reserved: Collection[str] = ()
) -> list[dict[str, Any]]:
    """What is still to review comes first: groups, by their likeliest fake. Rows with no score come last.

    The table's own columns get a prefix where they have the name of a review column, or a `reserved` one.
    """
    rows = queues.rows(queue)
    states = queues.states(queue)
    standing = standing_verdicts(queues.db, [row["post_key"] for row in rows])
    is_done = [state.startswith(("marked", "known")) for _, state in states]
    risks: dict[int, float] = {}
    for row, done in zip(rows, is_done, strict=True):
        risks[row["first_of_group"]] = max(risks.get(row["first_of_group"], 0), 0 if done else row["risk"] or 0)

    exported = []
    for row, (risk, state), done in zip(rows, states, is_done, strict=True):
        verdict = standing[row["post_key"]][0]._asdict() if state.startswith("marked") else {}
        review = {**verdict, "verdict": verdict.get("label"), "row": row["row"], "group": row["first_of_group"]}
        cells = {name: review.get(name) for name in review_columns}
        own_cells = json.loads(row["cells"])
        cells |= {"id": own_cells.pop("id")} if "id" in own_cells else {}
        cells |= json.loads(row["result"] or "{}")
        for name, value in own_cells.items():
            while name in cells or name in reserved:
                name = f"input_{name}"
            cells[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
        place = (state == "unread", done, -risks[row["first_of_group"]], row["first_of_group"], -(risk or 0))
        exported.append((place, cells))
    return [cells for _, cells in sorted(exported, key=lambda pair: pair[0])]
