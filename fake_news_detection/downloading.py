from huggingface_hub import snapshot_download

from dataset_scripts.hub import is_repo_id
from fake_news_memory.claims.inference import Inference
from fake_news_memory.encoders import MemoryEncoders

from .checkpoints import load_model


def download(name: str) -> None:
    """Fetch all that a checkpoint and the memory need to run offline."""
    if is_repo_id(name):
        snapshot_download(name)
    processor = load_model(name).processor
    for feature in processor.features("text") + processor.features("image"):
        processor.part(feature)
    MemoryEncoders().download()
    Inference().download()
