"""Find every pair of embeddings whose cosine passes a threshold. The search is exact, and works in blocks."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from modeling_shared.encoders.fast_kernels import fast_kernels

SKETCH_WIDTH = 128
ROWS_PER_BLOCK = 1024
COLUMNS_PER_BLOCK = 4096
BASIS_SAMPLE = 2048
ROUNDING = 1e-4
MAX_LINKS = 50_000_000


class VectorIndex:
    """A range search by cosine. Each unit vector a has a short sketch (P a, |a - P'P a|).

    P is the set's main directions. By Cauchy-Schwarz, a . b is at most the dot product of the sketches. So a pair whose
    sketches fall short is ruled out for a sixth of the work, and only the few others are computed in full.
    """

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors
        stride = max(1, len(vectors) // BASIS_SAMPLE)
        sample = unit(vectors[::stride]).cpu()
        eigenvectors = torch.linalg.eigh(sample.T @ sample).eigenvectors  # The largest come last.
        self.basis = eigenvectors[:, 1 - SKETCH_WIDTH :].to(vectors.device)
        self.sketches = self.sketch(vectors)

    def sketch(self, vectors: Tensor) -> Tensor:
        sketches = self.basis.new_empty(len(vectors), self.basis.shape[1] + 1)
        for block, sketch in zip(
            vectors.detach().split(COLUMNS_PER_BLOCK), sketches.split(COLUMNS_PER_BLOCK), strict=True
        ):
            sketch[:, :-1] = unit(block) @ self.basis
            sketch[:, -1] = (1 + ROUNDING - sketch[:, :-1].square().sum(1)).clamp(min=0).sqrt()
        return sketches

    def search(self, queries: Tensor, threshold: float) -> Tensor:
        """(2, pairs): a query, and a vector of the index that is more alike than `threshold`."""
        return self._join(queries, self.sketch(queries), threshold, upper_half=False)

    def links(self, threshold: float) -> Tensor:
        """(2, pairs) of the index's own vectors, each pair once, with the lower number first."""
        pairs = self._join(self.vectors, self.sketches, threshold, upper_half=True)
        return pairs[:, pairs[0] < pairs[1]]

    @torch.no_grad()
    def _join(self, queries: Tensor, sketches: Tensor, threshold: float, upper_half: bool) -> Tensor:
        found = [torch.zeros(2, 0, dtype=torch.long, device=queries.device)]
        count = 0
        # A few queries can take wider blocks.
        width = COLUMNS_PER_BLOCK * max(1, ROWS_PER_BLOCK // max(1, len(queries)))
        with torch.autocast(queries.device.type, enabled=False):
            for top in range(0, len(queries), ROWS_PER_BLOCK):
                first_column = top if upper_half else 0
                for left in range(first_column, len(self.vectors), width):
                    bounds = _dot(sketches[top : top + ROWS_PER_BLOCK], self.sketches[left : left + width])
                    rows = (bounds.amax(1) > threshold).nonzero()[:, 0]
                    if not len(rows):
                        continue
                    columns = (bounds[rows].amax(0) > threshold).nonzero()[:, 0] + left
                    rows = rows + top
                    cosines = _dot(unit(queries[rows]), unit(self.vectors[columns]))
                    hits = (cosines > threshold).nonzero()
                    found.append(torch.stack([rows[hits[:, 0]], columns[hits[:, 1]]]))
                    count = check_links(count + len(hits))
        return torch.cat(found, dim=1)


def unit(vectors: Tensor) -> Tensor:
    return normalize(vectors.float(), dim=-1)


def check_links(count: int) -> int:
    if count > MAX_LINKS:
        raise ValueError(
            f"the graph has over {MAX_LINKS:,} links; raise --similarity_threshold, or thin out near-copies"
        )
    return count


def _dot(rows: Tensor, columns: Tensor) -> Tensor:
    if len(rows) < ROWS_PER_BLOCK:  # oneDNN builds a kernel for each new shape, which only whole blocks repay.
        return (columns @ rows.T).T  # For a few rows, MKL is several times faster this way round.
    with fast_kernels(rows.device):
        return torch.nn.functional.linear(rows, columns, None)
