"""The entry for `accelerate launch train_accelerate.py ...`: the same arguments and code as `fake-news train`."""

import sys

from fake_news_cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
