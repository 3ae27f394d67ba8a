"""What every detector does: hold frozen encoders, load whole, and save a complete checkpoint."""

import copy
import logging
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils.hub import create_and_tag_model_card

from .adapters import adapter_folder
from .atomic_files import staging_folder
from .checkpoint_files import files_in, replace_checkpoint
from .configuration_detector import DetectorConfig
from .encoder_sources import EncoderSources, embedded_folder, quiet_transformers
from .features import FEATURES, Tokens, collate, derive, source_of
from .frozen_encoders import FrozenEncoders
from .pipeline_detector import FakeNewsPipeline
from .post_error import PostError
from .posts import UNLABELLED
from .processing_post import PostProcessor
from .remote_code import code_files, copy_code
from .run_records import CARD_FILE, GENERATED
from .trust import Rule, Trust, choose_rule
from .uploading import CHECKPOINT_FILES, upload
from .wording import Wording, count_grams

logger = logging.getLogger(__name__)

INPUT_NAMES = {
    "text": ("input_ids", "attention_mask"),
    "clip_text": ("clip_input_ids", "clip_attention_mask"),
    "image": ("pixel_values",),
    "clip_image": ("clip_pixel_values",),
}


class DetectorModel(PreTrainedModel):
    has_graph = False

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config)
        self.encoders = FrozenEncoders(EncoderSources(config.encoders))
        self.wording = Wording() if config.use_wording else None
        self.trust = Trust(config.trust_shapes)

    @cached_property
    def processor(self) -> PostProcessor:
        return PostProcessor.for_model(self)

    def explain(self, output: Any) -> list[dict[str, Any]]:
        """What this model adds to each post's result in the pipeline."""
        raise NotImplementedError

    def read_extras(self, post: Mapping[str, Any], transductive: bool) -> dict[str, Tensor]:
        """Features that come with a post and not from the encoders, each (1, width)."""
        return {}

    def read_wording(self, text: str) -> dict[str, Tensor]:
        """The feature that the wording model reads, once it has a share."""
        return {"wording": count_grams(text, self.config.longest_gram)} if text and self.config.wording_share else {}

    def condense(self, posts: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        """As much of these posts' features as `forward` needs, for holding many at once."""
        return posts

    def final_logits(self, logits: Tensor, features: dict[str, Tokens]) -> tuple[Tensor, Tensor | None]:
        """((1 - s) logits + s m h) / temperature + bias h, with h = (-1/2, 1/2); and the wording's margins m.

        A post with no text has no m: 0 in the sum, and NaN in the result.
        """
        margins, halves = None, logits.new_tensor([-0.5, 0.5])
        shares = logits.new_full((len(logits), 1), self.config.wording_share)
        if self.config.wording_share and self.config.wording_share_with_picture:
            for name in features.keys() & self.config.features_of("image"):
                shares[features[name].rows >= 0] = self.config.wording_share_with_picture
        logits = (1 - shares) * logits
        if self.config.wording_share and self.wording and "wording" in features:
            margins = self.wording(features["wording"])
            logits = logits + shares * margins[:, None].to(logits.dtype) * halves
            margins = margins.masked_fill(features["wording"].rows < 0, float("nan"))
        return logits / self.config.temperature + self.config.bias * halves, margins

    def update_trust(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            self.trust.register_buffer(name, tensor.to(self.device))
            self.config.trust_shapes[name] = list(tensor.shape)

    def rule(self, target_error: float | None = None, fake_share: float | None = None) -> Rule:
        """The checkpoint's own, or that for another error among decided posts or another share of fakes."""
        if target_error is None and fake_share is None:
            return Rule(0.0, self.config.unsure_below)
        if "outcomes" not in self.config.trust_shapes:
            raise ValueError("for target_error or fake_share, this checkpoint first needs `fake-news calibrate`")
        outcomes = self.trust.get_buffer("outcomes").float().cpu().numpy()
        target_error = self.config.target_error if target_error is None else target_error
        return choose_rule(outcomes, target_error, fake_share, self.config.calibrated_share)

    def encode(
        self, text_index: Tensor, image_index: Tensor, grams: Tensor | None = None, **inputs: Tensor
    ) -> dict[str, Tokens]:
        """The features of a batch from the processor."""
        if unknown := inputs.keys() - {name for names in INPUT_NAMES.values() for name in names}:
            raise TypeError(f"unexpected model inputs: {', '.join(sorted(unknown))}")
        encoded: dict[str, list[Tensor]] = {}
        posts = []
        for number, (text, image) in enumerate(zip(text_index.tolist(), image_index.tolist(), strict=True)):
            try:
                names = self.config.require_features(text >= 0, image >= 0)
            except PostError as error:
                raise PostError(f"post {number}: {error}") from None
            for name in names:
                source = source_of(name, self.config.encoders)
                if source not in encoded:
                    given = (inputs[i] for i in INPUT_NAMES[source] if i in inputs)
                    encoded[source] = self.encoders.encode(source, *given)
                if name not in encoded:
                    encoded[name] = [derive(name, source, tokens) for tokens in encoded[source]]
            posts.append({name: encoded[name][text if FEATURES[name].modality == "text" else image] for name in names})
        features = collate(posts, self.device)
        if grams is not None:
            features["wording"] = Tokens(*(one.to(self.device) for one in (grams, grams[..., 1] > 0, text_index)))
        return features

    def trained_state(self) -> dict[str, Tensor]:
        """The state without the frozen encoders."""
        return {key: value for key, value in self.state_dict().items() if not key.startswith("encoders.")}

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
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
        for name in model.config.encoders:
            model.encoders.load(name)
        return (model, report) if wants_report else model

    def save_pretrained(
        self, save_directory: Any, embed_encoders: bool = False, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        """Write the weights, config, processor and code. With `embed_encoders`, the frozen encoders too.

        An encoder whose weights were changed is always written, since its reference no longer gives them.
        """
        if not self.should_save_on_this_rank(kwargs.pop("is_main_process", True)):
            return
        if any(hasattr(module, "base_layer") for module in self.modules()):
            raise ValueError("the model has peft adapters; save it as merge_and_unload() returns it")
        self.encoders.record_tuning()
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

    def push_to_hub(
        self,
        repo_id: str,
        *,
        embed_encoders: bool = False,
        max_shard_size: int | str = "50GB",
        tags: list[str] | None = None,
        **options: Any,
    ) -> Any:
        """As in transformers, but the commit is a complete checkpoint, and the repo private unless `private=False`."""
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, embed_encoders, max_shard_size=max_shard_size)
            if tags:
                card = create_and_tag_model_card(repo_id, tags, token=options.get("token"))
                if GENERATED in card.text:  # Its scores are of the weights that these replace.
                    card = ModelCard.from_template(ModelCardData(tags=tags, library_name="transformers"))
                card.save(Path(folder, CARD_FILE))
            logger.warning(self.describe_contents())
            return upload(files_in(Path(folder)), repo_id, CHECKPOINT_FILES, **options)

    def describe_contents(self) -> str:
        """What someone who gets the checkpoint learns of the training posts."""
        return (
            "The checkpoint holds no post or picture, though it shows which words and topics were common in training."
        )

    def _save_companions(self, folder: Path, embed_encoders: bool) -> None:
        config = copy.deepcopy(self.config)
        config.encoders = self.encoders.sources.as_saved(embed_encoders)
        config.save_pretrained(folder)
        for name, reference in config.encoders.items():
            if "location" in reference:
                self.encoders.load(name).save_pretrained(folder / embedded_folder(name))
            if "adapter" in reference:
                self.encoders.sources.adapter(name).save(folder / adapter_folder(name))
        self.processor.save_pretrained(folder, embed_encoders)
        copy_code(code_files(type(self), FakeNewsPipeline), folder)


def cross_entropy(logits: Tensor, labels: Tensor, config: DetectorConfig) -> Tensor:
    """CE for each post; zero for an unlabelled one."""
    return functional.cross_entropy(
        logits.float(), labels, ignore_index=UNLABELLED, reduction="none", label_smoothing=config.label_smoothing
    )
