import os
import signal
import tempfile
from pathlib import Path

from .arguments import add_model_arguments, add_rule_arguments, command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("app")
    add_model_arguments(parser)
    text = "where verdicts are kept; made if it is new (default: %(default)s)"
    parser.add_argument("--memory", type=Path, default=Path("memory"), metavar="DIR", help=text)
    parser.add_argument("--host", default="127.0.0.1", help="anyone who can reach it can read and add verdicts")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    add_rule_arguments(parser)
    args = parser.parse_args(argv)

    from fake_news_detection.extras import require

    require("gradio", "app")
    from fake_news_detection.app.desk import Desk
    from fake_news_detection.app.page import serve
    from fake_news_detection.checkpoints import load_pipeline

    detect = load_pipeline(args.model, args.device, target_error=args.target_error, fake_share=args.fake_share)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` too deletes the uploads.
    # Gradio's own clean-up leaves some of its files behind.
    with tempfile.TemporaryDirectory(prefix="fake-news-app-") as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads
        page = serve(Desk(detect, args.memory), args.host, args.port)
        print(f"Open {page.local_url} (verdicts are kept in {args.memory.resolve()}; Ctrl-C stops)", flush=True)
        page.block_thread()
