from transformers import HfArgumentParser

from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.run import train

from .main import COMMANDS


def main(argv: list[str]) -> None:
    parser = HfArgumentParser(TrainingOptions, prog="fake-news train", description=COMMANDS["train"])
    train(TrainingOptions(**vars(parser.parse_args(argv))))
