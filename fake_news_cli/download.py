from huggingface_hub import snapshot_download

from dataset_scripts.hub import is_repo_id

from .arguments import BUNDLED, command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("download")
    parser.add_argument("model", nargs="?", default=BUNDLED, help="a folder or Hub repo; default: the bundled one")
    args = parser.parse_args(argv)

    from fake_news_detection.checkpoints import load_model
    from modeling_shared.memory_descriptors import Descriptors

    if is_repo_id(args.model):
        snapshot_download(args.model)
    for owner in (load_model(args.model), Descriptors()):  # The memory has encoders of its own.
        for name in owner.processor.encoders:
            owner.encoders.load(name)
        for feature in owner.processor.features("text"):
            owner.processor.part(feature)
    print(f"{args.model} and the memory now run offline")
