"""LLM-MRD "without feature extractors": untrained embeddings of tokens and patches, with no layers above them."""

from pathlib import Path

from accelerate.utils import set_seed
from transformers import (
    AutoTokenizer,
    BertConfig,
    BertModel,
    SiglipImageProcessorPil,
    SiglipVisionConfig,
    SiglipVisionModel,
)

from dataset_scripts.pinning import pin_model
from modeling_shared.encoders.encoder_sources import quiet_transformers
from modeling_shared.saving.atomic_files import staging_folder

SHAPE = {"hidden_size": 384, "intermediate_size": 384, "num_attention_heads": 6, "num_hidden_layers": 0}
IMAGE_SIZE = 144


def plain_encoders(text_encoder: str, folder: Path) -> dict[str, str]:
    """Make the encoders in `folder`, and return the options that name them. `text_encoder` lends its tokenizer."""
    repo, commit, digest = pin_model(text_encoder)
    target = folder / f"plain-{digest[:12]}"
    if not target.exists():
        set_seed(0)
        tokenizer = AutoTokenizer.from_pretrained(repo, revision=commit, trust_remote_code=False)
        image_model = SiglipVisionModel(SiglipVisionConfig(**SHAPE, image_size=IMAGE_SIZE))
        text_model = BertModel(BertConfig(**SHAPE, vocab_size=len(tokenizer))).half()
        image_processor = SiglipImageProcessorPil(size={"height": IMAGE_SIZE, "width": IMAGE_SIZE})
        with staging_folder(folder) as staged, quiet_transformers():
            plain = staged / "plain"
            text_model.save_pretrained(plain / "text")
            tokenizer.save_pretrained(plain / "text")
            image_model.save_pretrained(plain / "image")
            image_processor.save_pretrained(plain / "image")
            plain.rename(target)
    return {f"{name}_encoder": str(target / name) for name in ("text", "image")}
