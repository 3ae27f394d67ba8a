from torch import Tensor, nn

from .configuration_llm_mrd import LLMMRDConfig


class Fusion(nn.Module):
    """F_final = CrossAttention(Q = F_pool, K = V = F_views) (equations 7, 8 and 12), over the views a post has."""

    def __init__(self, config: LLMMRDConfig) -> None:
        super().__init__()
        self.attention: nn.MultiheadAttention | None = None
        if config.use_attention:
            self.attention = nn.MultiheadAttention(config.hidden_size, config.num_attention_heads, batch_first=True)

    def forward(self, views: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """F_final (posts, d), and each view's share of the attention (posts, views), averaged over the heads."""
        mean_weights = (present / present.sum(1, keepdim=True)).to(views.dtype)
        pooled = mean_weights[:, None] @ views
        if self.attention is None:
            return pooled[:, 0], mean_weights
        fused, shares = self.attention(pooled, views, views, key_padding_mask=~present)
        return fused[:, 0], shares[:, 0]
