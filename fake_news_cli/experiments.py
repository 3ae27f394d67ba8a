from dataclasses import fields

from transformers import HfArgumentParser

from fake_news_detection.experiments.run_tables import run_tables
from fake_news_detection.experiments.tables import MODELS, TABLES
from fake_news_detection.training.options import TrainingOptions

from .main import COMMANDS

# The lines of `teacher` are among the ablations, and `hmcan` downloads encoders of its own.
DEFAULT_TABLES = [name for name in TABLES if name not in ("teacher", "hmcan")]
SET_BY_THE_TABLES = ("model", "init", "variant", "mask_rate", "pseudo_label_share", "use_verdicts")


def main(argv: list[str]) -> None:
    parser = HfArgumentParser(TrainingOptions, prog="fake-news experiments", description=COMMANDS["experiments"])
    add = parser.add_argument_group("experiments").add_argument
    add("--tables", nargs="+", choices=list(TABLES), default=DEFAULT_TABLES)
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    models = list(MODELS.values())
    add("--models", nargs="+", choices=models, default=models, help="in trust, verdicts, stand-in and grouped")
    add("--validation-only", action="store_true", help="show no test score, for choosing settings")
    add("--simple-prompts", metavar="DIR", help="a copy of the dataset, annotated --simple-prompt")
    args = parser.parse_args(argv)
    given = {field.name: getattr(args, field.name) for field in fields(TrainingOptions)}
    if args.seed:
        parser.error("--seeds chooses the seeds")
    if args.push_to_hub:
        parser.error("--push_to_hub is for `fake-news train`; experiments keep no checkpoint")
    for name in SET_BY_THE_TABLES:
        if given[name] is not None:
            parser.error(f"--{name} is for `fake-news train`; here the tables choose it")
    if args.simple_prompts and len(args.dataset) > 1:
        parser.error("--simple_prompts is a copy of one dataset, so name only that one")

    with_test = not args.validation_only
    for table in run_tables(given, args.tables, args.seeds, with_test, args.simple_prompts, args.models):
        print(table, flush=True)
