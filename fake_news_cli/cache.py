from fake_news_detection.feature_cache import FeatureCache

from .arguments import command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("cache")
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument("--cache-dir", metavar="DIR", help="as in `fake-news train`")
    args = parser.parse_args(argv)

    cache = FeatureCache(args.cache_dir)
    if args.action == "clear":
        cache.trim(0)
    print(f"{cache.folder}: {cache.size() / 1e9:.2f} GB")
