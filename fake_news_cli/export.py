from pathlib import Path

from .arguments import add_overwrite_argument, command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("export")
    parser.add_argument("model", help='a checkpoint\'s folder or Hub repo, or "bundled"')
    parser.add_argument("output", type=Path, help="the file to write, such as model.onnx")
    text = "what every batch will have; both allows posts that lack one (default: %(default)s)"
    parser.add_argument("--inputs", choices=["both", "text", "image"], default="both", help=text)
    add_overwrite_argument(parser)
    args = parser.parse_args(argv)
    if args.output.exists() and not args.overwrite:
        raise ValueError(f"{args.output} exists; name another file, or pass --overwrite")

    from fake_news_detection.extras import require

    require("onnxscript", "onnx")
    from fake_news_detection.checkpoints import load_model
    from fake_news_detection.publishing.onnx_export import export_onnx

    gap = export_onnx(load_model(args.model), args.output, args.inputs != "image", args.inputs != "text")
    print(f"Wrote {args.output}. On another batch, its probabilities are within {gap:.0e} of torch's.")
