from huggingface_hub.utils import validate_repo_id

from .arguments import command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("push")
    parser.add_argument("folder", help="a checkpoint or a prepared dataset")
    parser.add_argument("repo", help="as in your-name/detector")
    parser.add_argument("--public", action="store_true", help="create a public repo, or upload to one")
    parser.add_argument("--dry-run", action="store_true", help="say what would leave this machine, and send nothing")
    args = parser.parse_args(argv)
    validate_repo_id(args.repo)

    from fake_news_detection.publishing.pushing import push

    print(push(args.folder, args.repo, args.public, args.dry_run) or "A dry run: nothing was sent")
