"""Label propagation on made-up embeddings."""

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from torch.overrides import TorchFunctionMode

from benchmarks.dense_graph import dense_adjacency
from benchmarks.synthetic_posts import SyntheticStore, clustered, synthetic_rows
from fake_news_detection.training.graph_task import GraphTask
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.loop import Trainee, fit
from fake_news_detection.training.options import TrainingOptions
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.modeling_glpn import GLPNLLMModel
from modeling_glpn.node_inputs import embeddings_of
from modeling_shared.encoders.features import collate

WIDTH = 16


def make_task(rows, store, **settings):
    torch.manual_seed(0)
    options = TrainingOptions("", "", model="glpn", **settings)
    config = GLPNLLMConfig(encoders={"clip": {"width": WIDTH}}, **options.settings_for(GLPNLLMConfig))
    store.model = GLPNLLMModel(config)
    return GraphTask(store.model, rows, store, options)


@pytest.fixture(scope="module")
def tangle():
    """Texts and pictures in crossing clusters, some shared or missing: long paths, and posts with no neighbour."""
    torch.manual_seed(0)
    store = SyntheticStore(clustered(torch.randint(70, [120]), WIDTH), clustered(torch.randint(60, [90]), WIDTH))
    texts = [-1 if i % 11 == 0 else i for i in range(120)]
    images = torch.randint(90, [120]).tolist()
    images = [-1 if i % 11 == 5 else image for i, image in enumerate(images)]
    return synthetic_rows(texts, images, torch.randint(2, [120]).tolist()), store


def full_graph_margins(task, train, new, pseudo_labels=()):
    """The paper's GCN, written densely, over the training posts and the new ones together."""
    model = task.model.eval()
    batch = collate([task.store.features(row.post()) for row in train + new])
    vectors, embedding_ids = embeddings_of(batch, model.config.embedding_width)
    adjacency = dense_adjacency(vectors, embedding_ids, 0.95).float()
    labels = torch.zeros(len(embedding_ids), 2)
    for i, label in enumerate([*(row.label for row in train), *pseudo_labels]):
        labels[i, label] = 1
    features = model.node_features(vectors, embedding_ids, None)
    scale = adjacency.sum(1).rsqrt()
    normalized_adjacency = scale[:, None] * adjacency * scale
    network = model.network
    if hasattr(network, "classifier"):
        hidden = network.hidden(normalized_adjacency @ torch.cat([features, network.label_scale * labels], 1)).relu()
        logits = network.classifier(normalized_adjacency @ hidden)
    else:
        for layer in network.layers[:3]:
            features = layer(normalized_adjacency @ features).relu()
        logits = network.layers[3](normalized_adjacency @ features)
        if network.propagate:
            h = network.transform(features)
            attention = (network.attend_own(h)[:, None] + network.attend_other(h)[None]).tanh()
            logits = (adjacency[..., None] * attention * logits.softmax(-1)).sum(1)
    return (logits[:, 1] - logits[:, 0])[len(train) :].tolist()


@pytest.mark.parametrize("variant", ["glpn-llm", "fcn", "fcn-lp"])
def test_a_new_post_equals_the_full_graph_with_only_that_post_added(tangle, variant):
    rows, store = tangle
    train, new = rows[:90], rows[90:]
    task = make_task(train, store, variant=variant)
    task.margins(new)  # What this keeps of the old weights must not be used below.
    for parameter in task.model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    alone = [full_graph_margins(task, train, [row])[0] for row in new]
    together = full_graph_margins(task, train, new)
    assert task.margins(new) == pytest.approx(alone, abs=1e-3)
    assert task.margins(new, transductive=True) == pytest.approx(together, abs=1e-3)
    assert alone != pytest.approx(together, abs=1e-2)


@pytest.mark.parametrize("variant", ["glpn-llm", "fcn-lp"])
def test_nothing_is_computed_in_float64_which_apples_gpus_lack(tangle, variant):
    class NoFloat64(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            assert getattr(result, "dtype", None) != torch.float64, func
            return result

    rows, store = tangle
    task = make_task(rows[:90], store, variant=variant)
    with NoFloat64():
        task.loss(task.model, np.arange(90), np.random.default_rng(0)).backward()
        task.model(features=collate([store.features(row.post()) for row in rows[90:]]), transductive=True)


def test_pseudo_labels_join_the_graph_only_when_transductive(tangle):
    rows, store = tangle
    task = make_task(rows[:90], store, pseudo_label_share=1.0)
    new = synthetic_rows([91, 92], [3, 3], [0, 0])
    plain = task.margins(new)
    for row in new:
        row.columns["pseudo_label"] = 1
    assert (task.margins(new) == plain).all()
    assert task.margins(new, transductive=True) == pytest.approx(
        full_graph_margins(task, rows[:90], new, [1, 1]), abs=1e-4
    )


@pytest.mark.parametrize("preset", ["base-en", "paper-en"])
def test_no_nodes_own_label_reaches_its_own_loss(tangle, preset):
    rows, store = tangle
    task = make_task(rows, store, preset=preset)
    model = task.model.eval()
    logits = []
    model.network.register_forward_hook(lambda _, __, output: logits.append(output))
    masking = task.draw_masking(np.arange(120), np.random.default_rng(0))
    if preset == "paper-en":
        assert masking.masked.sum() == 60 and not masking.cut_off.any()
    else:
        assert masking.cut_off.any()

    loss = model(masking=masking).loss
    targets = model.graph.labels.long()
    expected = torch.nn.functional.cross_entropy(
        logits[0][masking.masked], targets[masking.masked], label_smoothing=model.config.label_smoothing
    )
    torch.testing.assert_close(loss, expected)
    for flipped in (masking.masked, ~masking.masked):
        model.graph.labels[flipped] = 1 - model.graph.labels[flipped]
        model(masking=masking)
    assert torch.equal(logits[0], logits[1])
    assert not torch.equal(logits[0][masking.masked], logits[2][masking.masked])
    assert torch.equal(logits[0][masking.cut_off], logits[2][masking.cut_off])


def test_only_unlabelled_training_rows_take_pseudo_labels_and_those_are_no_targets(tangle):
    rows = synthetic_rows([1, 2, 3], [1, 1, 1], [0, -1, -1])
    for row, confidence in zip(rows, (1.0, 0.9, 0.6), strict=True):
        row.columns.update(pseudo_label=1, pseudo_confidence=confidence)
    task = make_task(rows, tangle[1], pseudo_label_share=0.5, mask_rate=1.0)
    assert task.model.graph.labels.tolist() == [0, 1, -1]
    assert task.loss(task.model, np.array([1, 2]), np.random.default_rng(0)) == 0


def test_propagation_finds_what_only_neighbours_know_and_pseudo_labels_add_to_it():
    # Each picture has a random label and four posts. Node features are noise, so there is nothing to memorise.
    torch.manual_seed(0)
    pictures = torch.arange(300).repeat(4)
    rows = synthetic_rows([-1] * 1200, pictures.tolist(), torch.randint(2, [300])[pictures].tolist())
    for row in rows:
        row.columns.update(noise=torch.randn(4).tolist(), pseudo_label=row.label)
    known = [row for row in rows if int(row.picture.digest) < 200]
    unseen = [row for row in rows if int(row.picture.digest) >= 200]
    train, validation, reposts = known[:600], known[600:700], known[700:]

    options = TrainingOptions("", "", model="glpn", epochs=15, pseudo_label_share=0.5, feature_column="noise")
    settings = {"encoders": {"clip": {"width": 64}}, **options.settings_for(GLPNLLMConfig)}
    config = GLPNLLMConfig(modalities=["image"], feature_size=4, **settings)
    model = GLPNLLMModel(config)
    store = SyntheticStore(torch.zeros(1, 64), torch.randn(300, 64))
    store.model = model
    task = GraphTask(model, train, store, options)
    AcceleratorState._reset_state(reset_partial_state=True)
    fit([Trainee(task, validation)], options, make_accelerator(options))

    def accuracy(rows, **mode):
        return ((task.margins(rows, **mode) > 0) == [row.label for row in rows]).mean()

    assert accuracy(reposts) == 1
    assert accuracy(unseen) < 0.65 and accuracy(unseen, transductive=True) > 0.9
    config.variant = "glpn"
    assert accuracy(unseen, transductive=True) < 0.65


def test_a_huge_component_is_dealt_out_picture_by_picture():
    # Two texts, one for each label, join 100 pictures each into a component.
    torch.manual_seed(0)
    labels = [i // 2 % 2 for i in range(400)]
    rows = synthetic_rows(labels, [i // 2 for i in range(400)], labels)
    task = make_task(rows, SyntheticStore(torch.randn(2, WIDTH), torch.randn(200, WIDTH)), batch_size=8)
    order = task.plan_epoch(np.random.default_rng(0))
    assert 0.3 < np.mean([labels[i] for i in order[:200]]) < 0.7
    assert (order[::2] // 2 == order[1::2] // 2).all()


def test_a_post_beside_a_viral_picture_scores_as_on_the_whole_graph(monkeypatch):
    torch.manual_seed(0)
    store = SyntheticStore(clustered(torch.randint(400, [900]), WIDTH), clustered(torch.randint(60, [300]), WIDTH))
    images = [0] * 600 + list(range(300))
    rows = synthetic_rows(range(900), images, torch.randint(2, [900]).tolist())
    train, new = rows[5:-25], rows[:5] + rows[-25:]
    task = make_task(train, store)
    expected = task.margins(new)
    for module in ("modeling_glpn", "viral_posts"):
        monkeypatch.setattr(f"modeling_glpn.{module}.VIRAL_DEGREE", 500)
    assert task.margins(new) == pytest.approx(expected, abs=5e-3)
    assert task.model._projections.viral_messages.any()
