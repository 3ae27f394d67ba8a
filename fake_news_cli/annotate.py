from pathlib import Path

from dataset_scripts.labels import LabelReader
from dataset_scripts.tables.records import TableOptions
from dataset_scripts.teacher.columns import editing
from dataset_scripts.teacher.importing import IMPORTABLE, import_answers

from .arguments import add_file_arguments, add_label_arguments, command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("annotate")
    parser.add_argument("dataset", type=Path, help="a prepared dataset's folder")
    parser.add_argument("--from-file", type=Path, required=True, metavar="FILE", help="a table of answers")
    parser.add_argument("--teacher", metavar="MODEL", help="the model that gave them, for the card")
    parser.add_argument("--id-column", default="id", metavar="NAME")
    parser.add_argument(
        "--column", action="append", default=[], metavar="OURS=THEIRS", help=f"OURS is one of {', '.join(IMPORTABLE)}"
    )
    parser.add_argument("--embedder", metavar="MODEL", help="a sentence-transformers model for the chains")
    add_file_arguments(parser)
    add_label_arguments(parser)
    args = parser.parse_args(argv)

    columns = dict(pair.partition("=")[::2] for pair in args.column)
    if not columns or not all(columns.values()):
        parser.error("say what to import, as in --column text_reasoning=THEIR_COLUMN")
    options = TableOptions([args.id_column], list(columns.values()), args.encoding, args.sheet)
    labels = LabelReader(args.fake_label, args.real_label)
    with editing(args.dataset, args.embedder) as corpus:
        report = import_answers(corpus, args.from_file, options, columns, labels, args.teacher)
    for outcome, count in sorted(report.items()):
        print(f"{count:>7,} {outcome}")
