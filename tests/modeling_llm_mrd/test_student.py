import numpy as np
import pytest
import torch
from torch.nn import functional

from dataset_scripts.corpus import Row
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.standardizing import fit_standardize
from fake_news_detection.training.student import teacher_targets
from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_llm_mrd.views import CrossView, TokenView
from modeling_shared.encoders.features import collate

WIDTHS = {role: {"width": 16} for role in ("text", "image", "clip")}
LABELS = torch.tensor([0, 1, 1])


def student(**settings):
    torch.manual_seed(0)
    model = LLMMRDModel(LLMMRDConfig(encoders=WIDTHS, **settings)).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.05)
    return model


def posts():
    """A whole post, one with only text, and one with only a picture."""
    torch.manual_seed(1)
    lengths = {"text": 5, "image": 7, "clip_text": 1, "clip_image": 1}
    whole = {name: torch.randn(length, 16) for name, length in lengths.items()}
    return [whole, {"text": torch.randn(9, 16)}, {"image": torch.randn(7, 16)}]


def test_folded_attention_equals_attention_over_projected_tokens():
    torch.manual_seed(0)
    view = TokenView(16, LLMMRDConfig()).eval()
    texts = [torch.randn(length, 16) * 3 + 5 for length in (4, 9)]
    fit_standardize(view.standardize, texts)
    for folded, text in zip(view(collate([{"text": text} for text in texts])["text"]), texts, strict=True):
        tokens = view.project(view.standardize(text))
        query = view.query(tokens.mean(0)).view(12, 1, 32)
        heads = tokens.view(-1, 12, 32).transpose(0, 1)
        torch.testing.assert_close(folded, functional.scaled_dot_product_attention(query, heads, heads).flatten())


@torch.no_grad()
def test_the_cross_view_is_equation_3_by_hand():
    """With every projection the identity, t = (2, 0) and i = (0, 1) are their own queries, keys and values."""
    config = LLMMRDConfig(encoders={"clip": {"width": 2}}, hidden_size=2, num_attention_heads=1, use_product=False)
    view = CrossView(config).eval()
    for name, parameter in view.named_parameters():
        parameter.copy_(torch.eye(2).repeat(len(parameter) // 2, 1) if "weight" in name else 0)
    features = collate([{"clip_text": torch.tensor([[2.0, 0]]), "clip_image": torch.tensor([[0.0, 1]])}])
    # The text gives itself 1 / (1 + exp(-4 / sqrt 2)) = 0.94419, and the image 1 / (1 + exp(-1 / sqrt 2)) = 0.66976.
    text = np.array([2 + 2 * 0.94419, 0.05581])
    image = np.array([2 * 0.33024, 1 + 0.66976])
    result = view(features["clip_text"], features["clip_image"])[0]
    assert result.tolist() == pytest.approx((text + image) / 2, abs=1e-4)


@pytest.mark.parametrize("model", ["llm-mrd", "glpn", "hmcan"])
def test_a_paper_preset_has_none_of_our_additions(model):
    options = TrainingOptions([], "", model=model, preset="paper-en")
    added = ["posts_per_image", "feature_dropout", "use_product", "weight_decay", "label_smoothing", "weight_averaging"]
    assert not any(getattr(options, name) for name in [*added, "modality_dropout", "group_mask_rate"])
    assert not options.wants_wording() and not options.lets_teacher_stand_in()
    assert not student(use_product=False).state_dict().keys() & {"views.cross.agreement.weight"}


def test_forward_follows_equations_4_to_9():
    model = student()
    features = collate(posts()[:1])
    views = [model.views["text"](features["text"]), model.views["image"](features["image"])]
    views.append(model.views["cross"](features["clip_text"], features["clip_image"]))
    calibrated = torch.cat(
        [f + mlp(torch.cat(views, 1)) for f, mlp in zip(views, model.calibration.corrections, strict=True)]
    )
    attention = model.fusion.attention
    projections = zip(attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True)
    inputs = (calibrated.mean(0, keepdim=True), calibrated, calibrated)
    q, k, v = ((x @ w.T + b).view(-1, 12, 32).transpose(0, 1) for x, (w, b) in zip(inputs, projections, strict=True))
    shares = (q @ k.mT / 32**0.5).softmax(-1)

    output = model(features=features)
    torch.testing.assert_close(output.logits[0], model.classifier(attention.out_proj((shares @ v).flatten())))
    torch.testing.assert_close(output.fusion_shares, shares.mean(0))


def test_total_loss_is_equation_11():
    output = student(distillation_weight=0.25)(features=collate(posts()), labels=LABELS)
    terms = {name: value.item() for name, value in output.losses.items()}
    assert terms["final"] == pytest.approx(functional.cross_entropy(output.logits, LABELS).item())
    distilled = terms["distill_text"] + terms["distill_image"] + terms["distill_cross"]
    assert output.loss.item() == pytest.approx(terms["final"] + terms["branch"] + 0.25 * distilled)


@pytest.mark.parametrize("use_attention", [True, False])
def test_a_missing_view_is_masked_and_a_batch_equals_its_posts_alone(use_attention):
    model = student(use_attention=use_attention)
    together = model(features=collate(posts()), labels=LABELS)
    alone = [model(features=collate([post]), labels=label[None]) for post, label in zip(posts(), LABELS, strict=True)]
    torch.testing.assert_close(together.logits, torch.cat([output.logits for output in alone]))
    torch.testing.assert_close(together.loss, sum(output.loss for output in alone) / 3)
    assert together.fusion_shares[1:].flatten().tolist() == pytest.approx([1, 0, 0, 0, 1, 0])


def test_switches_remove_their_part():
    def names(model):
        return " ".join(name for name, _ in model.named_parameters())

    plain = student(use_attention=False)
    assert "attention" not in names(plain) and "query" not in names(plain)
    assert "views.image" not in names(student(views=["text", "cross"]))
    output = student(distilled_views=["image"])(features=collate(posts()), labels=LABELS)
    assert set(output.losses) == {"final", "branch", "distill_image"}


@pytest.mark.parametrize("width", [384, 20])
def test_the_teacher_changes_the_loss_and_never_the_logits(width):
    model = student(teacher_size=width)
    plain = model(features=collate(posts()), labels=LABELS)
    taught = model(features=collate(posts()), labels=LABELS, teacher={"text": torch.randn(3, width)})
    assert torch.equal(plain.logits, taught.logits)
    assert taught.loss > plain.loss
    taught.logits.sum().backward()
    assert all(parameter.grad is None for parameter in model.to_teacher.parameters())
    assert bool(list(model.to_teacher.parameters())) == (width != 384)


def test_standardised_targets_give_the_kl_term_a_real_gradient():
    vectors = functional.normalize(torch.randn(50, 384, generator=torch.Generator().manual_seed(0)) + 1)
    rows = [Row("", "", columns={"text_reasoning_embedding": np.array(vector.tolist(), "f")}) for vector in vectors]

    def gradient(targets):
        model = student(kl_weight=1.0)
        for parameter in [*model.views.parameters(), *model.calibration.corrections[0][3].parameters()]:
            torch.nn.init.zeros_(parameter)  # A student with nothing to unlearn: all of the gradient is the teacher's.
        model(features=collate(posts()), labels=LABELS, teacher={"text": targets}).losses["distill_text"].backward()
        return model.calibration.corrections[0][3].bias.grad.norm()

    standardised = teacher_targets(rows, "text")
    assert gradient(torch.stack([standardised[i] for i in range(3)])) > 15 * gradient(vectors[:3]) > 0


@pytest.mark.parametrize(
    "settings",
    [{"views": []}, {"views": ["audio"]}, {"num_attention_heads": 7}, {"kl_weight": 2}, {"format_version": 99}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError):
        LLMMRDConfig(**settings)
