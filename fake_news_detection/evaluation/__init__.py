"""Measure a checkpoint on a dataset."""

from pathlib import Path

# For `evaluate.load`.
METRICS = str(Path(__file__).with_name("fake_news_metrics"))
