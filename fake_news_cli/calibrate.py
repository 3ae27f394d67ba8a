from pathlib import Path

from modeling_shared.posts.labels import LabelReader

from .arguments import add_label_arguments, add_model_arguments, add_table_arguments, command_parser, open_table, share


def main(argv: list[str]) -> None:
    parser = command_parser("calibrate")
    parser.add_argument(
        "file", help="a table of labelled posts that the model has not trained on, or a prepared dataset"
    )
    add_model_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the calibrated checkpoint")
    parser.add_argument("--target-error", type=share, metavar="SHARE", help="default: the checkpoint's")
    add_table_arguments(parser, ("id", "text", "image", "label"))
    add_label_arguments(parser)
    args = parser.parse_args(argv)

    posts = open_table(args.file, args)
    labels = LabelReader(args.fake_label, args.real_label)

    from fake_news_detection.trust.recalibration import recalibrate

    recalibrate(args.model, posts, labels, args.output, args.device, args.target_error)
