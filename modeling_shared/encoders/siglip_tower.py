"""SigLIP's picture tower as an image encoder of its own, at any size up to the one it was trained at."""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import SiglipVisionModel


def run_siglip_tower(tower: SiglipVisionModel, pixels: Tensor) -> Tensor:
    """The pooled embedding, where other towers have a class token, and then the patches.

    A smaller grid takes evenly spaced rows and columns of the learned positions. Interpolating them would blur the
    few that SigLIP 2 uses as registers, which at 144 px are all picked.
    """
    positions = tower.embeddings.position_embedding.weight
    side = math.isqrt(len(positions))
    picked = torch.linspace(0, side - 1, pixels.shape[-1] // tower.config.patch_size, device=pixels.device)
    picked = picked.round().long()
    tokens = _embed_patches(tower.embeddings.patch_embedding, pixels)
    tokens = tokens + positions[(picked[:, None] * side + picked).flatten()]
    tokens = tower.post_layernorm(tower.encoder(inputs_embeds=tokens).last_hidden_state)
    return torch.cat([_pool(tower.head, tokens)[:, None], tokens], dim=1)


def _embed_patches(convolution: Any, pixels: Tensor) -> Tensor:
    """As a plain product: rounding here moves a score most, and CUDA rounds even an fp32 convolution."""
    size = convolution.stride[0]
    patches = pixels.unfold(2, size, size).unfold(3, size, size).movedim(1, 3).flatten(3).flatten(1, 2)
    with torch.autocast(pixels.device.type, enabled=False):
        return patches @ convolution.weight.flatten(1).T + convolution.bias


def _pool(head: Any, tokens: Tensor) -> Tensor:
    """SigLIP's attention head. It has one query, so the keys' and values' weights need not meet each patch."""
    attention, heads = head.attention, head.attention.num_heads
    for_query, for_keys, for_values = attention.in_proj_weight.unflatten(0, (3, heads, -1))
    query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, (3, heads, -1))
    query = (for_query @ head.probe.flatten() + query_bias) / attention.head_dim**0.5
    shares = (tokens @ torch.einsum("hk,hkw->wh", query, for_keys)).softmax(1)
    values = torch.einsum("bhw,hkw->bhk", shares.mT @ tokens, for_values) + value_bias
    pooled = attention.out_proj(values.flatten(1))
    return pooled + head.mlp(head.layernorm(pooled))
