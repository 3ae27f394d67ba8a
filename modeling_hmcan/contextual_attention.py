"""HMCAN's contextual transformer, in which one modality is read alone and then by the other."""

from torch import Tensor, nn

from modeling_shared.encoders.features import Tokens

from .configuration_hmcan import HMCANConfig


class AttentionUnit(nn.Module):
    """h = LayerNorm(q + Attention(q, k, k)),  then LayerNorm(h + FFN(h))."""

    def __init__(self, config: HMCANConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.attention = nn.MultiheadAttention(size, config.num_attention_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(size)
        self.feed_forward = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, size))
        self.output_norm = nn.LayerNorm(size)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, queries: Tensor, keys: Tensor, key_mask: Tensor) -> Tensor:
        attended, _ = self.attention(queries, keys, keys, key_padding_mask=~key_mask, need_weights=False)
        hidden = self.attention_norm(queries + self.dropout(attended))
        return self.output_norm(hidden + self.dropout(self.feed_forward(hidden)))


class ContextualTransformer(nn.Module):
    """H1 = Unit(first, first),  H2 = Unit(second, H1),  and the result is mean(H1) (+) mean(H2).

    Each half is zero for a post that lacks what it needs.
    """

    def __init__(self, config: HMCANConfig) -> None:
        super().__init__()
        self.within = AttentionUnit(config)
        self.across = AttentionUnit(config)

    def read_alone(self, first: Tokens) -> Tokens:
        """H1, once for each distinct text or picture."""
        return first._replace(values=self.within(first.values, first.values, first.mask))

    def forward(self, read_first: Tokens, second: Tokens | None) -> Tensor:
        """(posts, 2 d), from what `read_alone` gave."""
        size = read_first.values.shape[-1]
        result = read_first.values.new_zeros(len(read_first.rows), 2 * size)
        has_first = read_first.rows >= 0
        result[has_first, :size] = _masked_mean(read_first.values, read_first.mask)[read_first.rows[has_first]]
        if second is None:
            return result
        has_both = has_first & (second.rows >= 0)
        if has_both.any():
            first_rows = read_first.rows[has_both]
            second_rows = second.rows[has_both]
            across = self.across(second.values[second_rows], read_first.values[first_rows], read_first.mask[first_rows])
            result[has_both, size:] = _masked_mean(across, second.mask[second_rows])
        return result


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
