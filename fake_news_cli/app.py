import os
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

from .arguments import add_model_arguments, add_rule_arguments, command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("app")
    add_model_arguments(parser)
    text = "where verdicts and queues are kept; made if it is new (default: %(default)s)"
    parser.add_argument("--memory", type=Path, default=Path("memory"), metavar="DIR", help=text)
    parser.add_argument("--host", default="127.0.0.1", help="any but this machine's own needs a login")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--users", type=Path, metavar="FILE", help="a line for each reviewer, as name:password")
    parser.add_argument("--behind-login", action="store_true", help="a proxy or a private Space has the login")
    add_rule_arguments(parser)
    args = parser.parse_args(argv)

    from fake_news_detection.extras import require

    require("gradio", "app")
    from fake_news_detection.app.guards import Access, read_passwords
    from fake_news_detection.app.server import serving
    from fake_news_detection.checkpoints import load_pipeline

    access = Access(read_passwords(args.users) if args.users else None, args.behind_login)
    load = partial(load_pipeline, device=args.device, target_error=args.target_error, fake_share=args.fake_share)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` too deletes the uploads.
    # Gradio's own clean-up leaves some of its files behind.
    with tempfile.TemporaryDirectory(prefix="fake-news-app-") as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads
        with serving(load, args.model, args.memory, args.host, args.port, access) as address:
            print(f"Open {address} (verdicts are kept in {args.memory.resolve()}; Ctrl-C stops)", flush=True)
            while True:
                time.sleep(60)
