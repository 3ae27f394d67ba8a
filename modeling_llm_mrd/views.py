"""The student's three views (equations 1 to 3). Each turns frozen features into one vector a post."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.features import Tokens

from .configuration_llm_mrd import LLMMRDConfig


class TokenView(nn.Module):
    """f = Self-Attention(tokens), for BERT (equation 1) and MAE (equation 2).

    The view is one vector, so one query does. With h_i = W x_i + b and q = Q mean(h), each head gives

        sum_i softmax_i(q . h_i / sqrt(d_k)) h_i

    W is applied to q and to the weighted sum, never to each token: the same result for a sixteenth of the work.
    """

    def __init__(self, width: int, config: LLMMRDConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.standardize = Standardize(width)
        self.project = nn.Linear(width, config.hidden_size)
        self.query = nn.Linear(config.hidden_size, config.hidden_size) if config.use_attention else None
        self.dropout = nn.Dropout(config.feature_dropout)

    def forward(self, tokens: Tokens) -> Tensor:
        # The division by std joins W, which is far smaller than the tokens.
        x = tokens.values.to(self.project.weight.dtype, copy=True).sub_(self.standardize.mean)
        weight = self.project.weight / self.standardize.std
        bias = self.project.bias
        mean_weights = (tokens.mask / tokens.mask.sum(1, keepdim=True)).to(x.dtype)
        mean_token = (mean_weights[:, None] @ x)[:, 0]
        view = functional.linear(self.dropout(mean_token), weight, bias)
        if self.query is not None:
            # b: batch, h: heads, k: a head's width, w: a token's width.
            head_weights = weight.unflatten(0, (self.heads, -1))
            query = self.query(view).unflatten(1, (self.heads, -1))
            token_query = torch.einsum("bhk,hkw->bwh", query, head_weights).contiguous()
            scores = (x @ token_query).mT / query.shape[-1] ** 0.5
            attention = scores.masked_fill(~tokens.mask[:, None], -torch.inf).softmax(-1)
            attended = self.dropout(attention @ x)
            view = torch.einsum("bhw,hkw->bhk", attended, head_weights).flatten(1) + bias
        return view[tokens.rows]


class CrossView(nn.Module):
    """f_cross = Co-Attention(f_CLIP-I, f_CLIP-T) (equation 3).

    Both embeddings are projected to the pair P = (t, i). The text attends over the pair, and so does the image:

        f_cross = mean(P + Attention(P, P, P))

    `use_product` adds A (f_CLIP-T * f_CLIP-I), where the product's sum is CLIP's own measure of agreement. With no
    CLIP the embeddings are the other two encoders', which share no space, and the product is t * i.
    """

    def __init__(self, config: LLMMRDConfig) -> None:
        super().__init__()
        size = config.hidden_size
        text_width = config.width_of("clip_text")
        image_width = config.width_of("clip_image")
        self.is_aligned = "clip" in config.encoders
        self.standardize_text = Standardize(text_width)
        self.standardize_image = Standardize(image_width)
        self.project_text = nn.Linear(text_width, size)
        self.project_image = nn.Linear(image_width, size)
        self.agreement: nn.Linear | None = None
        if config.use_product:
            self.agreement = nn.Linear(text_width if self.is_aligned else size, size, bias=False)
        self.attention: nn.MultiheadAttention | None = None
        if config.use_attention:
            self.attention = nn.MultiheadAttention(size, config.num_attention_heads, batch_first=True)
        self.dropout = nn.Dropout(config.feature_dropout)

    def forward(self, text_tokens: Tokens, image_tokens: Tokens) -> Tensor:
        text = self.dropout(self.standardize_text(text_tokens.values[text_tokens.rows, 0]))
        image = self.dropout(self.standardize_image(image_tokens.values[image_tokens.rows, 0]))
        pair = torch.stack([self.project_text(text), self.project_image(image)], dim=1)
        product = text * image if self.is_aligned else pair[:, 0] * pair[:, 1]
        if self.attention is not None:
            attended, _ = self.attention(pair, pair, pair)
            pair = pair + attended
        return pair.mean(1) + self.agreement(product) if self.agreement else pair.mean(1)
