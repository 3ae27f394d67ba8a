from huggingface_hub import snapshot_download

from dataset_scripts.hub import BUNDLED, is_repo_id

from .arguments import command_parser


def main(argv: list[str]) -> None:
    parser = command_parser("download")
    parser.add_argument("model", nargs="?", default=BUNDLED, help="a folder or Hub repo; default: the bundled one")
    args = parser.parse_args(argv)

    from fake_news_detection.checkpoints import load_model
    from modeling_shared.memory_descriptors import Descriptors

    if is_repo_id(args.model):
        snapshot_download(args.model)
    processor, memory = load_model(args.model).processor, Descriptors()  # The memory has encoders of its own.
    for feature in processor.features("text") + processor.features("image"):
        processor.part(feature)
    for name in memory.processor.encoders:
        memory.encoders.load(name)
    memory.processor.part("text")
    print(f"{args.model} and the memory now run offline")
