"""The files in which a training run describes its weights."""

from pathlib import Path

CARD_FILE, METRICS_FILE = "README.md", "metrics.json"
# While a card has this line, it goes when its weights do.
GENERATED = "<!-- Written by fake-news-detection. Delete this line to keep your own changes. -->"


def is_generated(card: Path) -> bool:
    return card.is_file() and GENERATED.encode() in card.read_bytes()
