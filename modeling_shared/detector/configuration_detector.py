"""The settings that every detector has."""

from dataclasses import field
from typing import Any, ClassVar

from transformers import PreTrainedConfig

from ..encoders.features import FEATURES, source_of
from ..posts.post import LABELS
from ..posts.post_error import PostError
from .margins import Calibration
from .verdicts import VerdictWeights

TASK = "fake-news-detection"
# Earlier formats lack some fields, whose defaults below keep their meaning.
FORMAT_VERSION = 4


class DetectorConfig(PreTrainedConfig):
    """
    Args:
        encoders: the frozen encoders ("text", "image", "clip"), by reference.
        max_text_tokens: where the text encoder cuts a post.
        label_smoothing: in every cross-entropy; the papers have none.
        use_wording: whether there is a linear model on the text's n-grams, of up to `longest_gram` characters.
        trust_shapes: of the buffers of the model's `DataSummary`.

    The other fields are those of `Calibration`.
    """

    model_module: ClassVar[str]
    model_class: ClassVar[str]

    format_version: int = FORMAT_VERSION
    encoders: dict[str, dict[str, Any]] = field(default_factory=dict)
    max_text_tokens: int = 197
    label_smoothing: float = 0.0
    use_wording: bool = False
    longest_gram: int = 3
    wording_share: float = Calibration.wording_share
    wording_share_with_picture: float | None = Calibration.wording_share_with_picture
    temperature: float = Calibration.temperature
    bias: float = Calibration.bias
    calibrated_share: float = Calibration.calibrated_share
    target_error: float = Calibration.target_error
    unsure_below: float = Calibration.unsure_below
    unfamiliar_above: dict[str, list[float]] = field(default_factory=dict)
    verdicts: dict[str, Any] | None = None
    is_calibrated: bool = Calibration.is_calibrated
    trust_shapes: dict[str, list[int]] = field(default_factory=dict)

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this checkpoint has format {self.format_version}; upgrade fake-news-detection to open it"
            )
        if "language" in self.unfamiliar_above:  # Format 3's name for it.
            self.unfamiliar_above = dict(self.unfamiliar_above)
            self.unfamiliar_above["words"] = self.unfamiliar_above.pop("language")
        self.id2label = dict(enumerate(LABELS))
        self.label2id = {name: number for number, name in enumerate(LABELS)}
        # With the package installed its own pipeline serves; this key would demand trust_remote_code all the same.
        if not type(self).__module__.startswith("transformers_modules."):
            kwargs.pop("custom_pipelines", None)
        super().__post_init__(**kwargs)

    def features_for(self, has_text: bool, has_image: bool) -> list[str]:
        """The features that the model reads from such a post; none if it cannot score it."""
        raise NotImplementedError

    def require_features(self, has_text: bool, has_image: bool) -> list[str]:
        """`features_for`, or the error for a post that the model cannot score."""
        if names := self.features_for(has_text, has_image):
            return names
        raise PostError(f"this checkpoint cannot score a post with no {'image' if has_text else 'text'}")

    def features_of(self, modality: str) -> list[str]:
        """All that the model can read from a "text" or an "image"; none where it ignores that modality."""
        return [name for name in self.features_for(True, True) if FEATURES[name].modality == modality]

    def width_of(self, feature: str) -> int:
        return self.encoders[FEATURES[source_of(feature, self.encoders)].encoder]["width"]

    @property
    def calibration(self) -> Calibration:
        return Calibration(**{name: getattr(self, name) for name in Calibration.__dataclass_fields__})

    def verdict_weights(self) -> VerdictWeights:
        if not self.verdicts:
            raise ValueError(
                "this checkpoint has not learned to weigh verdicts; train it on labelled posts that have them "
                "(`fake-news annotate --task verdict`)"
            )
        return VerdictWeights(**self.verdicts)

    @property
    def code_file(self) -> str:
        """The name, less ".py", of the file with a checkpoint's code."""
        return self.model_module.rpartition(".")[2]

    def to_dict(self) -> dict[str, Any]:
        classes = dict.fromkeys(["AutoModel", "AutoModelForSequenceClassification"], self.model_class)
        classes["AutoConfig"] = type(self).__name__
        return super().to_dict() | {
            "format_version": FORMAT_VERSION,
            "auto_map": {auto: f"{self.code_file}.{name}" for auto, name in classes.items()},
            "custom_pipelines": {TASK: {"impl": f"{self.code_file}.FakeNewsPipeline", "pt": ["AutoModel"]}},
        }
