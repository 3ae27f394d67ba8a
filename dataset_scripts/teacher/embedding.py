"""Reasoning chains to vectors, f'_v in the paper."""

import sys

from modeling_shared.posts.post import VIEWS

from ..corpus import Corpus
from ..pretrained import MINILM


def embed_chains(corpus: Corpus, embedder: str | None = None) -> None:
    """Embed the chains that have no vector yet. Another embedder than the dataset's redoes them all."""
    teacher = corpus.about.setdefault("teacher", {})
    current = teacher["embeddings"][0]["embedder"] if "embeddings" in teacher else None
    embedder = embedder or current or MINILM
    todo = []
    for row in corpus.rows:
        for view in VIEWS:
            column = f"{view}_reasoning"
            is_embedded = embedder == current and f"{column}_embedding" in row.columns
            if column in row.columns and not is_embedded:
                todo.append((row, column))
    if not todo:
        return
    # Imported here: it takes seconds, and importing verdicts needs none of it.
    from sentence_transformers import SentenceTransformer

    from modeling_shared.encoders.encoder_sources import quiet_transformers
    from modeling_shared.encoders.fast_kernels import fast_kernels

    repo, _, revision = embedder.partition("@")
    with quiet_transformers():
        model = SentenceTransformer(repo, revision=revision or None, model_kwargs={"use_safetensors": True})
    chains = list(dict.fromkeys(row.columns[column] for row, column in todo))
    with fast_kernels(model.device):
        vectors = model.encode(chains, show_progress_bar=sys.stderr.isatty())
    vector_of = dict(zip(chains, vectors, strict=True))
    for row, column in todo:
        row.columns[f"{column}_embedding"] = vector_of[row.columns[column]]
    teacher["embeddings"] = [{"embedder": embedder}]
