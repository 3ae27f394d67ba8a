"""Start training from a checkpoint."""

import logging
from collections.abc import Iterable
from typing import Any

from dataset_scripts.corpus import Corpus, Row

from ..checkpoints import BUNDLED, load_config, load_model
from .options import TrainingOptions

logger = logging.getLogger(__name__)

# As far as the learning curves go (docs/benchmarks.md).
MOST_ROWS_FOR_BUNDLED = 1000


def choose_start(options: TrainingOptions, corpora: Iterable[Corpus], rows: list[Row]) -> TrainingOptions:
    """A desk's first labels go on from the bundled checkpoint. Never a benchmark: it may have seen the test posts."""
    is_own = not any(corpus.about.get("credit") for corpus in corpora)
    if options.from_scratch or not (is_own and len(rows) <= MOST_ROWS_FOR_BUNDLED and options.has_default_shape()):
        return options
    if reasoning_widths(rows) - {load_config(BUNDLED).teacher_size}:
        return options
    logger.info("Starting from the bundled checkpoint, whose data's terms go with it; or use --from_scratch")
    return options.starting_from(BUNDLED)


def reasoning_widths(rows: Iterable[Row]) -> set[int]:
    return {len(one) for row in rows for name, one in row.columns.items() if name.endswith("_reasoning_embedding")}


def start_from(options: TrainingOptions, model_class: Any) -> Any:
    """The checkpoint's shape and weights, with this run's losses and dropout."""
    model = load_model(str(options.init))
    config = model.config
    config.update(options.settings_for(type(config)))
    type(config)(**config.to_dict())  # Only the constructor checks the values.
    fresh = model_class(config)
    fresh.load_state_dict(model.trained_state())
    fresh.encoders = model.encoders
    if student := getattr(fresh, "student", None):
        student.requires_grad_(False)
    return fresh
