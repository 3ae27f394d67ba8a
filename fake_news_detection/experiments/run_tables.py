"""Make the chosen tables for each dataset, and write them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dataset_scripts.storage import read_dataset
from modeling_shared.saving.atomic_files import write_text

from ..training.rows.sources import read_datasets
from .results import render
from .runs import Runs
from .tables import MODELS, Experiment


def run_tables(
    given: dict[str, Any],
    tables: Sequence[str],
    seeds: list[int],
    with_test: bool,
    simple_prompts: str | None,
    models: Sequence[str],
) -> Iterator[str]:
    """Yields each table's Markdown once it is written. `given` are the training options that the user set."""
    output = Path(given["output_dir"])
    for dataset, corpus in read_datasets(given["dataset"]).items():
        experiment = Experiment(Runs(corpus, given, output / "runs"), seeds)
        experiment.models = {name: model for name, model in MODELS.items() if model in models}
        if simple_prompts:
            experiment.simple = Runs(read_dataset(simple_prompts), given, output / "runs")
            if [row.id for row in experiment.simple.held_out] != [row.id for row in experiment.runs.held_out]:
                raise ValueError(f"{simple_prompts} has other validation or test posts than {dataset}")
        for table in tables:
            path = output / f"{dataset}-{table}.md"
            heading = f"## {dataset}: {table}"
            if path.exists() and not path.read_bytes().startswith(heading.encode()):
                raise ValueError(f"{path} is not a table that we wrote; move it, or choose another --output_dir")
            text = f"{heading}\n\n{render(table, experiment, with_test)}"
            write_text(path, text)
            yield text
