"""What a run starts from: a checkpoint, or for a new model the references to its encoders."""

import copy
import logging
from collections.abc import Iterable
from typing import Any, TypeVar

from transformers import AutoConfig, PreTrainedConfig

from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.pinning import pin_model
from modeling_shared.detector.configuration_detector import DetectorConfig
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.encoder_sources import quiet_transformers
from modeling_shared.encoders.features import FEATURES, source_of
from modeling_shared.encoders.processing_post import CLIP_TEXT_TOKENS

from ..checkpoints import BUNDLED, load_config, load_model, read_metrics
from ..trust.seen_posts import was_trained_on
from .options import TrainingOptions
from .rows.splits import Splits

logger = logging.getLogger(__name__)

# As far as the learning curves go (docs/benchmarks.md).
MOST_ROWS_FOR_BUNDLED = 1000
LONGEST_GRAM = 5

Model = TypeVar("Model", bound=DetectorModel)


def choose_start(options: TrainingOptions, corpora: Iterable[Corpus], rows: list[Row]) -> TrainingOptions:
    """The options, changed to start from the bundled checkpoint if the data is a small table of the user's own.

    A benchmark never starts from it, since it may have seen the test posts; nor does a table whose posts it has seen.
    """
    has_benchmark = any(corpus.about.get("credit") for corpus in corpora)
    if options.from_scratch or has_benchmark:
        return options
    if len(rows) > MOST_ROWS_FOR_BUNDLED or not options.has_default_shape():
        return options
    if reasoning_widths(rows) - {load_config(BUNDLED).teacher_size} or was_trained_on(BUNDLED, rows):
        return options
    logger.info("Starting from the bundled checkpoint, whose data's terms go with it; or use --from_scratch")
    return options.starting_from(BUNDLED)


def avoid_what_it_has_seen(options: TrainingOptions, splits: Splits, datasets: Iterable[str]) -> TrainingOptions:
    """The options, changed to validate on the validation split if the starting checkpoint knows the training split."""
    start = options.init or options.feature_model
    if not start or options.hold_out != "auto" or has_seen_validation(options, splits):
        return options
    record = read_metrics(start).get("training", {})
    # Format 3 recorded no sample of its posts, and never learned a validation split.
    has_same_name = "sample" not in record and bool(record.get("datasets", {}).keys() & datasets)
    if has_same_name or was_trained_on(start, splits["train"]):
        options = copy.copy(options)
        options.hold_out = "split"
    return options


def has_seen_validation(options: TrainingOptions, splits: Splits) -> bool:
    """Whether the starting checkpoint has learned the labels of posts that this run validates on."""
    start = options.init or options.feature_model
    rows = splits["validation"] + ([] if options.hold_out in ("auto", "split") else splits["train"])
    return bool(start and was_trained_on(start, rows))


def reasoning_widths(rows: Iterable[Row]) -> set[int]:
    """The widths of the teacher's reasoning embeddings in these rows."""
    widths = set()
    for row in rows:
        for name, value in row.columns.items():
            if name.endswith("_reasoning_embedding"):
                widths.add(len(value))
    return widths


def start_from(options: TrainingOptions, model_class: type[Model]) -> Model:
    """A model with the shape and weights of the checkpoint in `--init`, and this run's losses and dropout."""
    model = load_model(str(options.init), lazy_pictures=True)
    config = model.config
    config.update(options.settings_for(type(config)))
    type(config)(**config.to_dict())  # Only the constructor checks the values.
    # What it recorded of its own texts and validation says nothing of this run's.
    config.trust_shapes = {name: shape for name, shape in config.trust_shapes.items() if "image" in name}
    fresh = model_class(config)
    state = model.trained_state()
    fresh.load_state_dict({key: state[key] for key in fresh.trained_state()})
    fresh.encoders = model.encoders
    if student := getattr(fresh, "student", None):
        student.requires_grad_(False)
    return fresh


def add_encoders(config: DetectorConfig, options: TrainingOptions, layer_groups: int = 1) -> None:
    """Give the config a reference to each encoder that its features need, and the wording model if it is wanted."""
    config.use_wording = options.wants_wording() and bool(config.features_for(has_text=True, has_image=False))
    config.longest_gram = LONGEST_GRAM
    # A student inside a GLPN keeps the embeddings that its cross view was trained on.
    student = getattr(config, "student", None) or {}
    student_has_cross_view = "cross" in student.get("views", [])
    has_clip = "clip" in config.encoders or (options.encoder("clip") and not student_has_cross_view)
    for feature in config.features_for(has_text=True, has_image=True):
        source = source_of(feature, ["clip"] if has_clip else [])
        role = FEATURES[source].encoder
        if role not in config.encoders:
            config.encoders[role] = pin_encoder(role, str(options.encoder(role)), options.image_size, layer_groups)


def pin_encoder(role: str, name: str, image_size: int | None = None, layer_groups: int = 1) -> dict[str, Any]:
    """The reference for `name` ("repo", "repo@revision" or a folder) as the "text", "image" or "clip" encoder.

    With `layer_groups`, a text's features are the sums of that many groups of the encoder's layers, side by side.
    """
    repo, commit, digest = pin_model(name)
    reference: dict[str, Any] = {"repo": repo, "revision": digest}
    if not commit:
        reference["location"] = "folder"
    with quiet_transformers():
        config = AutoConfig.from_pretrained(repo, revision=commit, trust_remote_code=False)
    if role == "image" and config.model_type == "siglip":
        config = config.vision_config
    is_clip = config.model_type in CLIP_TEXT_TOKENS
    if is_clip != (role == "clip"):
        raise ValueError(f"{name} is a {config.model_type} model, which cannot be the {role} encoder")
    if role == "image" and image_size is not None:
        is_siglip = config.model_type == "siglip_vision_model"
        if not is_siglip or image_size not in range(config.patch_size, config.image_size + 1, config.patch_size):
            raise ValueError("--image_size is for a SigLIP image encoder: a multiple of its patch, up to its own size")
        reference["image_size"] = image_size
    reference |= {"model_type": config.model_type, "width": _output_width(role, config)}
    if role == "text" and layer_groups > 1:
        reference["layer_groups"] = min(layer_groups, config.num_hidden_layers)
        reference["width"] *= reference["layer_groups"]
    return reference


def _output_width(role: str, config: PreTrainedConfig) -> int:
    if config.model_type == "resnet":
        return config.hidden_sizes[-1]
    if role != "clip":
        return config.hidden_size
    if config.model_type == "siglip":
        return config.text_config.projection_size
    return config.projection_dim
