from dataset_scripts.audit.findings import audit, copies_in_other
from dataset_scripts.audit.report import describe
from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.writing import json_line

from .arguments import command_parser
from .terminal import printable_lines


def main(argv: list[str]) -> None:
    parser = command_parser("audit")
    parser.add_argument("dataset", help="a prepared dataset: its folder or Hub repo")
    parser.add_argument("others", nargs="*", metavar="other", help="more datasets, in which to look for its copies")
    parser.add_argument("--json", action="store_true", help="print JSON, with example ids")
    args = parser.parse_args(argv)

    corpus = read_dataset(args.dataset)
    report = audit(corpus)
    for other in args.others:
        report["copies"] += copies_in_other(corpus, read_dataset(other), other)
    if args.json:
        print(json_line(report, indent=2))
    else:
        print(printable_lines(describe({**corpus.about, "audit": report})))
