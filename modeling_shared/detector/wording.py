"""A linear model on a post's exact wording, which a small encoder loses."""

import torch
from torch import Tensor, nn

from ..encoders.features import Tokens
from ..posts.grams import BUCKETS


class Wording(nn.Module):
    """margin = w . x / |x| + b,  with x_g = (1 + log count_g) idf_g: logistic regression on TF-IDF."""

    def __init__(self) -> None:
        super().__init__()
        self.idf = nn.Buffer(torch.zeros(BUCKETS))
        self.weight = nn.Buffer(torch.zeros(BUCKETS))
        self.bias = nn.Buffer(torch.zeros(()))

    def forward(self, grams: Tokens) -> Tensor:
        """Each post's log-odds of fake; NaN for a post with no text."""
        buckets, counts = grams.values.unbind(-1)
        term_frequencies = (1 + counts.log()).masked_fill(counts == 0, 0)
        tf_idf = nn.functional.normalize(term_frequencies * self.idf[buckets])
        margins = (tf_idf * self.weight[buckets]).sum(1) + self.bias
        return margins[grams.rows].masked_fill(grams.rows < 0, torch.nan)
