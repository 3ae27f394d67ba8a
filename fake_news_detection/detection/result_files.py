"""Results as a file. A spreadsheet is for people, so it opens with the post and the verdict behind it."""

from collections.abc import Iterable
from pathlib import Path

from dataset_scripts.tables.records import fold
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import SPREADSHEETS, write_table
from modeling_shared.pipeline_detector import Result

# Columns for the best piece of evidence, and its keys.
BEST_EVIDENCE = {
    "evidence.verdict": "label",
    "evidence.note": "note",
    "evidence.reviewer": "added_by",
    "evidence.link": "link",
    "evidence.relation": "relation",
}
OUTCOME = ("label", "fake_probability", "unsure")


def write_results(results: Iterable[Result], table: PostTable, path: Path) -> None:
    if path.suffix.lower() in SPREADSHEETS:
        results = map(_with_best_evidence, results)
    write_table(results, path, first=[*post_columns(table), *OUTCOME, *BEST_EVIDENCE])


def post_columns(table: PostTable) -> list[str]:
    """The id's, text's and pictures' columns, as the table spells them."""
    names = list(next(table.records()).cells)
    roles = [set(map(fold, table.names(role))) for role in ("text", "image")]
    return ["id", *(name for role in roles for name in names if fold(name) in role)]


def _with_best_evidence(result: Result) -> Result:
    if not result["evidence"]:
        return result
    return {column: result["evidence"][0][key] for column, key in BEST_EVIDENCE.items()} | result
