"""The fast graph against five dense matrices."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dense_graph import dense_adjacency
from benchmarks.synthetic_posts import clustered
from fake_news_detection.training.graph_links import approximate_links
from modeling_glpn import similarity
from modeling_glpn.graph import Graph
from modeling_glpn.pseudo_labels import most_confident
from modeling_glpn.similarity import VectorIndex, unit


def pairs(links):
    return set(map(tuple, links.T.tolist()))


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(1, 12))
def test_the_graph_has_exactly_the_dense_edges(seed, posts, size):
    # In three dimensions many cosines pass, across modalities too. Lengths vary, for the joined cosine's sake.
    torch.manual_seed(seed)
    vectors = (torch.randn(size, 3) + 1) * torch.rand(size, 1).mul(4).exp()
    embedding_ids = torch.randint(-1, size, (posts, 2))
    embedding_ids[(embedding_ids < 0).all(1), 0] = 0
    graph = Graph(embedding_ids, VectorIndex(vectors).links(0.9), size)
    dense = dense_adjacency(vectors, embedding_ids, 0.9).float()
    assert sorted(graph.edges().T.tolist()) == dense.nonzero().tolist()

    values = torch.randn(posts, 4, requires_grad=True)
    scale = dense.sum(1).rsqrt()
    actual = graph.convolve(values)
    expected = scale[:, None] * dense * scale @ values
    torch.testing.assert_close(actual, expected)
    actual_gradient = torch.autograd.grad(actual.square().sum(), values)
    expected_gradient = torch.autograd.grad(expected.square().sum(), values)
    torch.testing.assert_close(actual_gradient, expected_gradient)


def test_sketches_lose_no_pair_across_blocks(monkeypatch):
    monkeypatch.setattr(similarity, "ROWS_PER_BLOCK", 64)
    monkeypatch.setattr(similarity, "COLUMNS_PER_BLOCK", 100)
    torch.manual_seed(0)
    vectors = clustered(torch.randint(60, [500]), 300)
    exact = unit(vectors) @ unit(vectors).T > 0.95
    index = VectorIndex(vectors)
    assert 1000 < exact.sum() - 500 < 4000
    assert pairs(index.links(0.95)) == pairs(exact.triu(1).nonzero().T)
    assert pairs(index.search(vectors[:3], 0.95)) == pairs(exact[:3].nonzero().T)


def test_faiss_finds_nearly_every_link_and_no_wrong_one():
    torch.manual_seed(0)
    index = VectorIndex(clustered(torch.randint(500, [5000]), 200))
    exact = pairs(index.links(0.95))
    found = pairs(approximate_links(index, 0.95))
    assert found <= exact and len(found) >= 0.98 * len(exact)


@pytest.mark.parametrize("shared_side", [0, 1])
def test_one_picture_or_text_in_50_000_posts_is_never_written_out(shared_side):
    embedding_ids = torch.arange(1, 50_001)[:, None].repeat(1, 2)
    embedding_ids[:, shared_side] = 0
    graph = Graph(embedding_ids, torch.tensor([[1], [2]]), 50_001)
    assert (graph.degrees == 50_000).all() and len(graph.overcounted.items) == 50_002
    with pytest.raises(ValueError, match="over 50,000,000 links"):
        graph.edges()


def test_missing_texts_and_pictures_link_to_nothing():
    embedding_ids = torch.tensor([[0, -1], [1, -1], [-1, 2], [-1, 3]])
    assert Graph(embedding_ids, torch.zeros(2, 0, dtype=torch.long), 4).degrees.tolist() == [1] * 4


def test_the_most_confident_verdicts_are_chosen_and_ties_fall_by_seed():
    verdicts = torch.tensor([[1, 0.99], [0, 0.9], [-1, 1.0], *[[1, -1.0]] * 38])
    assert most_confident(verdicts, 0.05, seed=0).tolist() == [1, 0] + [-1] * 39
    first, again, other = (most_confident(verdicts, 0.5, seed) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert (first >= 0).sum() == 20 and first[:3].tolist() == [1, 0, -1]
