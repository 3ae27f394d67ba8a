from .arguments import command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("download")
    parser.add_argument("model", nargs="?", default="bundled", help="a folder or Hub repo; default: the bundled one")
    args = parser.parse_args(argv)

    from fake_news_detection.downloading import download

    download(args.model)
    print(f"{args.model} and the memory now run offline")
