import json

from dataset_scripts.audit import audit, copies_in_other
from dataset_scripts.audit_report import describe
from dataset_scripts.storage import read_dataset

from .arguments import command_parser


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
    print(
        json.dumps(report, ensure_ascii=False, indent=2) if args.json else describe({**corpus.about, "audit": report})
    )
