"""What every detector does: hold frozen encoders, calibrate its logits, load whole, and save a complete checkpoint."""

import copy
import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import CommitInfo
from safetensors import SafetensorError
from torch import Tensor
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..encoders.encoder_sources import EncoderSources, quiet_transformers
from ..encoders.features import FEATURES, Tokens, collate, source_of
from ..encoders.frozen_encoders import FrozenEncoders
from ..encoders.processing_post import INPUT_NAMES, PostProcessor
from ..encoders.weight_samples import sample_weights, still_has
from ..posts.post import LABELS, UNLABELLED
from ..posts.post_error import PostError
from ..saving.atomic_files import staging_folder
from ..saving.checkpoint_files import adapter_folder, embedded_folder, files_in, replace_checkpoint
from ..saving.remote_code import PIPELINE_MODULE, write_code
from ..saving.uploading import CHECKPOINT_FILES, upload, write_tagged_card
from .configuration_detector import DetectorConfig
from .familiarity import DataSummary
from .margins import Margins
from .unsure_rule import NEVER_SURE, Rule, choose_rule
from .wording import Wording

logger = logging.getLogger(__name__)


@dataclass
class DetectorOutput(ModelOutput):
    """
    Args:
        loss: when labels were given.
        logits: (posts, 2), real then fake, calibrated.
        pooler_output: a vector for each post.
        margins: before calibration. `wording_margins` repeats the wording model's, where there is one.
        hidden_states: if asked for, the text encoder's: (posts, tokens, width) for each layer, and zero for no text.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    pooler_output: Tensor | None = None
    wording_margins: Tensor | None = None
    margins: Margins | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class DetectorModel(PreTrainedModel):
    output_class: type = DetectorOutput
    has_graph = False
    accepts_loss_kwargs = False  # The loss is a mean over its batch.
    _loaded_weights: dict[str, Tensor] | None = None
    _may_have_learned = True

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config)
        names = [str(name).lower() for _, name in sorted(config.id2label.items())]
        if len(names) != len(LABELS) or names == list(reversed(LABELS)):
            raise ValueError(f"a fake-news detector has two labels, 0 for real and 1 for fake; it cannot have {names}")
        # So that Trainer's `compute_metrics` gets the logits alone.
        config.keys_to_ignore_at_inference = [one.name for one in fields(self.output_class) if one.name != "logits"]
        self.encoders = FrozenEncoders(EncoderSources(config.encoders))
        self.wording = Wording() if config.use_wording else None
        self.trust = DataSummary(config.trust_shapes)

    @cached_property
    def processor(self) -> PostProcessor:
        return PostProcessor.for_model(self.config, self.encoders.sources)

    def forward(
        self,
        labels: Tensor | None = None,
        features: dict[str, Tokens] | None = None,
        text: Any = None,
        image: Any = None,
        images: Any = None,
        return_dict: bool | None = None,
        output_hidden_states: bool | None = None,
        **inputs: Any,
    ) -> Any:
        """Score posts, and with `labels` (0 real, 1 fake, -1 unlabelled) take the loss.

        The posts are the processor's `inputs`, or the `text` and `images` to give it, or the encoders' `features`.
        Any other of the `inputs` is an option of `classify`.
        """
        # peft passes these on, as None.
        inputs = {name: value for name, value in inputs.items() if value is not None and value is not False}
        if not (text is None and image is None and images is None):
            inputs |= self.processor(text, image if images is None else images)
        batch = {name: inputs.pop(name) for name in PostProcessor.model_input_names if name in inputs}
        labels = None if labels is None else torch.as_tensor(labels, dtype=torch.long, device=self.device)
        output = self.classify(self.features_of_batch(**batch) if batch else features, labels, **inputs)
        wants_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        if wants_states and "input_ids" in batch:
            output["hidden_states"] = self._text_states(batch)
        return output if (self.config.return_dict if return_dict is None else return_dict) else output.to_tuple()

    def classify(self, features: Any, labels: Tensor | None) -> DetectorOutput:
        raise NotImplementedError

    def train(self, mode: bool = True) -> "DetectorModel":
        self._may_have_learned = self._may_have_learned or mode
        return super().train(mode)

    def check_calibration(self, only_after_training: bool = False) -> None:
        """Weights that have changed since they were loaded have lost their calibration."""
        if self._loaded_weights and (self._may_have_learned or not only_after_training):
            is_unchanged = still_has(self, self._loaded_weights) and self.encoders.are_as_loaded()
            self.config.is_calibrated = self.config.is_calibrated and is_unchanged

    def explain(self, output: Any) -> list[dict[str, Any]]:
        """What this model adds to each post's result in the pipeline."""
        raise NotImplementedError

    def read_extras(self, post: Mapping[str, Any], transductive: bool) -> dict[str, Tensor]:
        """Features that come with a post and not from the encoders, each (1, width)."""
        return {}

    def condense(self, posts: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """As much of these posts' features as `forward` needs, for holding many at once."""
        return posts

    def describe_contents(self) -> str:
        """What someone who gets the checkpoint learns of the training posts."""
        return "The checkpoint holds no post or picture, but shows which words and topics were common in training."

    def calibrated_outputs(self, logits: Tensor, features: dict[str, Tokens]) -> dict[str, Any]:
        """The output's `logits`, `margins` and `wording_margins`, from the network's own logits."""
        network = logits.float().diff()[:, 0]
        wording = self.wording(features["wording"]).float() if self.wording and "wording" in features else None
        has_picture = torch.zeros_like(network, dtype=torch.bool)
        for name in features.keys() & self.config.features_of("image"):
            has_picture |= features[name].rows >= 0
        margins = Margins(network, torch.full_like(network, torch.nan) if wording is None else wording, has_picture)
        calibration = self.config.calibration
        middle = logits.float().mean(1) * (1 - calibration.wording_shares(has_picture)) / calibration.temperature
        half_gap = calibration.log_odds(margins) / 2
        calibrated = torch.stack([middle - half_gap, middle + half_gap], dim=1).to(logits.dtype)
        return {"logits": calibrated, "margins": margins, "wording_margins": wording}

    def rule(self, target_error: float | None = None, fake_share: float | None = None) -> Rule:
        """The checkpoint's own, or that for another error among decided posts or another share of fakes."""
        config = self.config
        if not config.is_calibrated:
            return Rule(0.0, NEVER_SURE)
        if target_error is None and fake_share is None:
            with_verdict = config.verdict_weights().unsure_below if config.verdicts else NEVER_SURE
            return Rule(0.0, config.unsure_below, with_verdict)
        if "outcomes" not in config.trust_shapes:
            raise ValueError("for target_error or fake_share, this checkpoint first needs `fake-news calibrate`")
        target_error = config.target_error if target_error is None else target_error

        def rule_from(buffer: str) -> Rule:
            outcomes = self.trust.get_buffer(buffer).float().cpu().numpy()
            return choose_rule(outcomes, target_error, fake_share, config.calibrated_share)

        with_verdict = rule_from("verdict_outcomes").unsure_below if config.verdicts else NEVER_SURE
        return rule_from("outcomes")._replace(unsure_below_with_verdict=with_verdict)

    def features_of_batch(
        self, text_index: Tensor, image_index: Tensor, grams: Tensor | None = None, **inputs: Tensor
    ) -> dict[str, Tokens]:
        """The features of what the processor gives."""
        if torch.jit.is_tracing():
            raise RuntimeError("a trace would fit this batch alone; use `fake-news export` for an ONNX graph")
        encoded: dict[str, list[Tensor]] = {}
        posts = []
        for number, (text, image) in enumerate(zip(text_index.tolist(), image_index.tolist(), strict=True)):
            try:
                names = self.config.require_features(text >= 0, image >= 0)
            except PostError as error:
                raise PostError(f"post {number}: {error}") from None
            for name in names:
                if name not in encoded:
                    source = source_of(name, self.config.encoders)
                    given = [inputs[key] for key in INPUT_NAMES[source] if key in inputs]
                    encoded |= self.encoders.encode(source, *given)
            rows = {"text": text, "image": image}
            posts.append({name: encoded[name][rows[FEATURES[name].modality]] for name in names})
        features = collate(posts, self.device)
        if grams is not None:
            grams = grams.to(self.device)
            features["wording"] = Tokens(grams, grams[..., 1] > 0, text_index.to(self.device))
        return features

    def _text_states(self, batch: dict[str, Tensor]) -> tuple[Tensor, ...]:
        ids, mask, rows = (batch[name].to(self.device) for name in ("input_ids", "attention_mask", "text_index"))
        layers = self.encoders.load("text")(ids, mask, output_hidden_states=True).hidden_states
        return tuple(layer[rows].masked_fill(rows[:, None, None] < 0, 0) for layer in layers)

    def load_adapter(self, *args: Any, **kwargs: Any) -> None:
        """transformers calls this before the encoders are there, and their adapters would be lost."""
        raise ValueError("load a peft adapter with PeftModel.from_pretrained(base_model, adapter)")

    def trained_state(self) -> dict[str, Tensor]:
        """The state without the frozen encoders."""
        return {key: value for key, value in self.state_dict().items() if not key.startswith("encoders.")}

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | PathLike, *args: Any, **kwargs: Any) -> Any:
        """With `lazy_pictures`, as in a pipeline, a picture encoder is downloaded and loaded for the first picture."""
        is_lazy = kwargs.pop("lazy_pictures", False)
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs.update(use_safetensors=True, output_loading_info=True)
        try:
            with quiet_transformers():
                model, report = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except SafetensorError as error:
            raise OSError(f"the weights in {pretrained_model_name_or_path} are damaged: {error}") from error
        if missing := sorted(report["missing_keys"]):
            raise OSError(f"{pretrained_model_name_or_path} lacks {len(missing)} weights, such as {missing[0]}")
        model.encoders.sources = EncoderSources(model.config.encoders, pretrained_model_name_or_path, kwargs)
        model.encoders.to(model.device, model.dtype)
        model._loaded_weights = sample_weights(model)
        for name, reference in model.config.encoders.items():
            if not (is_lazy and name == "image" and "location" not in reference):
                model.encoders.load(name)
        model._keys_to_ignore_on_save = list(model.state_dict().keys() - model.trained_state().keys())
        model._may_have_learned = False
        return (model, report) if wants_report else model

    def save_pretrained(
        self, save_directory: str | PathLike, embed_encoders: bool = False, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        """Write the weights, config, processor and code; and the encoders, if tuned or with `embed_encoders`."""
        if not self.should_save_on_this_rank(kwargs.pop("is_main_process", True)):
            return
        if any(hasattr(module, "base_layer") for module in self.modules()):
            raise ValueError("the model has peft adapters; save it as merge_and_unload() returns it")
        self.encoders.record_tuning()
        self.check_calibration()
        folder = Path(save_directory)
        repo_id = kwargs.pop("repo_id", folder.name)
        hub = {key: kwargs.pop(key) for key in ("private", "token", "commit_message", "create_pr") if key in kwargs}
        state = kwargs.pop("state_dict", None) or self.state_dict()
        with staging_folder(folder) as staged, quiet_transformers():
            super().save_pretrained(staged, state_dict={key: state[key] for key in self.trained_state()}, **kwargs)
            self._save_companions(staged, embed_encoders)
            names = list(files_in(staged))
            replace_checkpoint(staged, folder)
        if push_to_hub:  # After saving, so that a failed upload loses nothing.
            logger.warning(self.describe_contents())
            upload({name: folder / name for name in names}, repo_id, CHECKPOINT_FILES, **hub)

    def push_to_hub(self, repo_id: str, *, tags: list[str] | None = None, **options: Any) -> CommitInfo:
        """As in transformers, but the commit is a complete checkpoint, and the repo private unless `private=False`."""
        saving = {key: options.pop(key) for key in ("embed_encoders", "max_shard_size") if key in options}
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, **saving)
            if tags:
                write_tagged_card(Path(folder), repo_id, tags, options.get("token"))
            logger.warning(self.describe_contents())
            return upload(files_in(Path(folder)), repo_id, CHECKPOINT_FILES, **options)

    def _save_companions(self, folder: Path, embed_encoders: bool) -> None:
        config = copy.deepcopy(self.config)
        config.encoders = self.encoders.sources.as_saved(embed_encoders)
        config.save_pretrained(folder)
        for name, reference in config.encoders.items():
            if "location" in reference:
                self.encoders.load(name).save_pretrained(folder / embedded_folder(name))
            if "adapter" in reference:
                self.encoders.sources.adapter(name).save(folder / adapter_folder(name))
        self.processor.save_settings(folder, embed_encoders, config.code_file)
        write_code([config.model_module, PIPELINE_MODULE], folder / f"{config.code_file}.py")


def cross_entropy(logits: Tensor, labels: Tensor, config: DetectorConfig) -> Tensor:
    """CE for each post; zero for an unlabelled one."""
    return torch.nn.functional.cross_entropy(
        logits.float(), labels, ignore_index=UNLABELLED, reduction="none", label_smoothing=config.label_smoothing
    )
