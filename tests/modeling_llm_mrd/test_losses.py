"""Each loss against the paper's formula, worked in plain Python."""

import math

import pytest
import torch

from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.losses import branch_loss, distillation_loss
from modeling_shared.detector.modeling_detector import cross_entropy

CONFIG = LLMMRDConfig(kl_weight=0.3, kl_temperature=2.0)
LN3 = math.log(3)
NAN = float("nan")


def test_cross_entropy_is_zero_for_an_unlabelled_post():
    losses = cross_entropy(torch.tensor([[0, LN3]] * 3), torch.tensor([1, 0, -1]), CONFIG)
    assert losses.tolist() == pytest.approx([-math.log(0.75), -math.log(0.25), 0])


def test_label_smoothing_moves_half_its_share_to_the_other_class():
    loss = cross_entropy(torch.tensor([[0, LN3]]), torch.tensor([1]), LLMMRDConfig(label_smoothing=0.2))
    assert loss.item() == pytest.approx(-0.9 * math.log(0.75) - 0.1 * math.log(0.25))


def test_branch_loss_averages_the_views_that_a_post_has():
    logits = torch.tensor([[[0, LN3], [0, 0], [LN3, 0]], [[LN3, 0], [9, -9], [-9, 9]]])
    present = torch.tensor([[True, True, True], [True, False, False]])
    first = -(math.log(0.75) + math.log(0.5) + math.log(0.25)) / 3
    second = -math.log(0.75)
    assert branch_loss(logits, torch.tensor([1, 0]), present, CONFIG).item() == pytest.approx((first + second) / 2)


def test_distillation_is_equation_6_and_a_missing_chain_leaves_only_its_kl():
    # At tau = 2 the teacher's distribution is (3/4, 1/4), and the student's (1/2, 1/2).
    teacher = torch.tensor([[2 * LN3, 0], [NAN, NAN], [2 * LN3, 0]])
    student = torch.zeros(3, 2, requires_grad=True)
    logits = torch.tensor([[0, LN3]] * 3)
    labels = torch.tensor([1, 0, 1])
    loss = distillation_loss(student, teacher, logits, labels, torch.tensor([True, True, False]), CONFIG)

    kl = 0.75 * math.log(0.75 / 0.5) + 0.25 * math.log(0.25 / 0.5)
    with_chain = 0.3 * 4 * kl - 0.7 * math.log(0.75)
    without_chain = -0.7 * math.log(0.25)
    assert loss.item() == pytest.approx((with_chain + without_chain + 0) / 3)
    loss.backward()
    slope = 0.3 * 2 * (0.5 - 0.75) / 3  # alpha * tau * (q - p), over three posts
    assert student.grad.flatten().tolist() == pytest.approx([slope, -slope, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("kind", "distances"),
    [("cosine", [1 - 0.6, 0]), ("contrastive", [math.log(1 + math.exp(8 - 6)), math.log(1 + math.exp(0 - 10))])],
)
def test_the_other_distances_pass_over_a_missing_chain(kind, distances):
    teacher = torch.tensor([[2.0, 0], [0, 5], [NAN, NAN]])
    student = torch.tensor([[3.0, 4], [0, 1], [1, 1]])
    config = LLMMRDConfig(kl_weight=1.0, distillation_loss=kind)
    loss = distillation_loss(student, teacher, torch.zeros(3, 2), torch.ones(3, dtype=int), torch.tensor(True), config)
    assert loss.item() == pytest.approx(sum(distances) / 3, abs=1e-5)
