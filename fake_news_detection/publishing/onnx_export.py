"""A checkpoint as one ONNX graph, from the processor's tensors to the calibrated logits."""

import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.features import FEATURES, Tokens, source_of
from modeling_shared.encoders.frozen_encoders import run_encoder
from modeling_shared.encoders.processing_post import INPUT_NAMES
from modeling_shared.saving.atomic_files import move_file, staging_folder

MAX_GAP = 0.005  # Between probabilities. On some processors torch's encoders round to 16 bits.
# The axes that vary, by input.
AXES = {
    **dict.fromkeys(["text_index", "image_index"], ("posts",)),
    **dict.fromkeys(["input_ids", "attention_mask"], ("texts", "tokens")),
    **dict.fromkeys(["clip_input_ids", "clip_attention_mask"], ("texts", "clip_tokens")),
    **dict.fromkeys(["pixel_values", "clip_pixel_values"], ("pictures",)),
    "grams": ("texts", "grams"),
}


class WholeBatch(nn.Module):
    """The model, with each encoder run once on its whole batch, so that no step depends on the data."""

    def __init__(self, model: DetectorModel, features: list[str]) -> None:
        super().__init__()
        self.model = model
        self.features = features

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        sources = {name: source_of(name, self.model.config.encoders) for name in self.features}
        encoded = {source: self._encode(source, batch) for source in dict.fromkeys(sources.values())}
        features = {name: _derived(name, source, encoded[source]) for name, source in sources.items()}
        if "grams" in batch:
            features["wording"] = Tokens(batch["grams"], batch["grams"][..., 1] > 0, batch["text_index"])
        return self.model.classify(features, None)["logits"]

    def _encode(self, source: str, batch: dict[str, Tensor]) -> Tokens:
        encoder, modality = FEATURES[source]
        inputs = {name.removeprefix("clip_"): batch[name] for name in INPUT_NAMES[source] if name in batch}
        layer_groups = self.model.config.encoders[encoder].get("layer_groups")
        states = run_encoder(self.model.encoders.load(encoder), source, inputs, layer_groups)
        mask = batch["attention_mask"].bool() if source == "text" else torch.ones_like(states[..., 0], dtype=torch.bool)
        return Tokens(states, mask, batch[f"{modality}_index"])


def export_onnx(model: DetectorModel, path: Path, has_text: bool, has_image: bool) -> float:
    """Returns the largest gap from torch's probabilities, on a batch of another shape than the exported one."""
    if model.has_graph:
        raise ValueError("a GLPN checkpoint searches its graph for each post, which ONNX cannot hold")
    graph = WholeBatch(model, model.config.require_features(has_text, has_image)).eval()
    example = _batch(model, 3, has_text, has_image)
    shapes = {name: dict(enumerate(AXES[name])) for name in example}
    if "clip_input_ids" in example and "clip_attention_mask" not in example:  # SigLIP's text is of one length.
        del shapes["clip_input_ids"][1]
    # The exporter warns of each name that two inputs share for an axis.
    with staging_folder(path.parent) as folder, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph,
            (example, {}),
            input_names=list(example),
            output_names=["logits"],
            dynamic_shapes=[shapes],
            verbose=False,
        )
        assert program is not None
        program.save(folder / path.name)  # Over 2 GB, the weights go into a second file.
        other = _batch(model, 5, has_text, has_image)
        expected = model(**other).logits.softmax(-1)
        gap = float((torch.from_numpy(_run(folder / path.name, other)).softmax(-1) - expected).abs().max())
        if not gap <= MAX_GAP:
            raise ValueError(f"the graph's probabilities are {gap:.3f} from torch's, so it was not written")
        for file in list(folder.iterdir()):
            move_file(file, path.with_name(file.name))
    return gap


def _derived(name: str, source: str, tokens: Tokens) -> Tokens:
    """As `derive`, for a padded batch."""
    if name == source:
        return tokens
    values = tokens.values[:, :1]
    if source == "text":
        shares = tokens.mask / tokens.mask.sum(1, keepdim=True)
        values = shares[:, None] @ tokens.values
    return Tokens(values, tokens.mask[:, :1], tokens.rows)


def _batch(model: DetectorModel, size: int, has_text: bool, has_image: bool) -> dict[str, Tensor]:
    """Invented posts. The last repeats the first's picture, so that no two axes are taken for one."""
    texts = [f"Post {number} says that the ferry is late. " * (number + size) for number in range(size)]
    pixels = np.random.default_rng(size).integers(0, 256, (size - 1, 8, 8, 3), dtype=np.uint8)
    images = [Image.fromarray(one) for one in [*pixels, pixels[0], pixels[0]]]
    return dict(model.processor([*texts, texts[0]] if has_text else None, images if has_image else None))


def _run(path: Path, batch: dict[str, Tensor]) -> np.ndarray:
    from onnxruntime import InferenceSession

    return InferenceSession(path).run(None, {name: values.numpy() for name, values in batch.items()})[0]
