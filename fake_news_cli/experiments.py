from dataclasses import fields
from pathlib import Path

from transformers import HfArgumentParser

from dataset_scripts.storage import read_dataset
from fake_news_detection.experiments.results import render
from fake_news_detection.experiments.runs import Runs
from fake_news_detection.experiments.tables import TABLES, Experiment
from fake_news_detection.training.data import read_datasets
from fake_news_detection.training.options import TrainingOptions
from modeling_shared.atomic_files import write_text

from .main import COMMANDS

DEFAULT_TABLES = [name for name in TABLES if name != "teacher"]  # Its lines are among the ablations.
SET_BY_THE_TABLES = ("model", "init", "variant", "mask_rate", "pseudo_label_share")


def main(argv: list[str]) -> None:
    parser = HfArgumentParser(TrainingOptions, prog="fake-news experiments", description=COMMANDS["experiments"])
    add = parser.add_argument_group("experiments").add_argument
    add("--tables", nargs="+", choices=list(TABLES), default=DEFAULT_TABLES)
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    add("--validation-only", action="store_true", help="show no test score, for choosing settings")
    add("--simple-prompts", metavar="DIR", help="a copy of the dataset, annotated --simple-prompt")
    args = parser.parse_args(argv)
    given = {field.name: getattr(args, field.name) for field in fields(TrainingOptions)}
    if args.seed:
        parser.error("--seeds chooses the seeds")
    if taken := [name for name in SET_BY_THE_TABLES if given[name] is not None]:
        parser.error(f"--{taken[0]} is for `fake-news train`; here the tables choose it")
    if args.simple_prompts and len(args.dataset) > 1:
        parser.error("--simple_prompts is a copy of one dataset, so name only that one")

    output = Path(args.output_dir)
    for dataset, corpus in read_datasets(args.dataset).items():
        experiment = Experiment(Runs(corpus, given, output / "runs"), args.seeds)
        if args.simple_prompts:
            experiment.simple = Runs(read_dataset(args.simple_prompts), given, output / "runs")
            if [row.id for row in experiment.simple.held_out] != [row.id for row in experiment.runs.held_out]:
                raise ValueError(f"{args.simple_prompts} has other validation or test posts than {dataset}")
        for table in args.tables:
            path, heading = output / f"{dataset}-{table}.md", f"## {dataset}: {table}"
            if path.exists() and not path.read_bytes().startswith(heading.encode()):
                raise ValueError(f"{path} is not a table that we wrote; move it, or choose another --output_dir")
            text = f"{heading}\n\n{render(table, experiment, not args.validation_only)}"
            write_text(path, text)
            print(text, flush=True)
