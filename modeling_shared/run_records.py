"""The files in which a training run describes its weights."""

from pathlib import Path

CARD_FILE, METRICS_FILE = "README.md", "metrics.json"
# While a card has this line, it goes when its weights do.
GENERATED = "<!-- Written by fake-news-detection. Delete this line to keep your own changes. -->"


def is_generated(card: Path) -> bool:
    return card.is_file() and GENERATED.encode() in card.read_bytes()


def is_run_record(metrics_file: Path) -> bool:
    """Whether a metrics.json is one that we wrote. Each has a set of scores with this key, or is empty."""
    content = metrics_file.read_bytes() if metrics_file.is_file() else b""
    return b'"decided_share"' in content or content == b"{}\n"
