"""The student's losses (equations 6 and 9 to 11).

Each is a sum over posts divided by the batch size, and a term that a post lacks counts as zero. So a post weighs
the same in any batch, and accumulated gradients equal those of one large batch. The contrastive distance
alone depends on the batch.
"""

from torch import Tensor
from torch.nn import functional

from modeling_shared.detector.modeling_detector import cross_entropy

from .configuration_llm_mrd import LLMMRDConfig

CONTRASTIVE_TEMPERATURE = 0.1


def branch_loss(logits: Tensor, labels: Tensor, present: Tensor, config: LLMMRDConfig) -> Tensor:
    """L_branch: CE of the uncalibrated views (posts, views, 2), averaged over those that a post has."""
    per_view = cross_entropy(logits.mT, labels[:, None].expand_as(present), config)
    per_post = per_view.where(present, 0).sum(1) / present.sum(1)
    return per_post.mean()


def distillation_loss(
    student: Tensor, teacher: Tensor | None, logits: Tensor, labels: Tensor, present: Tensor, config: LLMMRDConfig
) -> Tensor:
    """L_dv = alpha tau^2 KL(softmax(f'_v / tau) || softmax(f^_v / tau)) + (1 - alpha) CE(f^_v, y) (equation 6).

    A row of NaN in `teacher` is a post with no chain, which keeps its CE term.
    """
    alpha = config.kl_weight
    loss = (1 - alpha) * cross_entropy(logits, labels, config)
    if teacher is not None:
        has_chain = ~teacher.isnan().any(-1)
        distance = _distance(student.float(), teacher.float().nan_to_num(), has_chain, config)
        loss = loss + alpha * distance.where(has_chain, 0)
    return loss.where(present, 0).mean()


def _distance(student: Tensor, teacher: Tensor, has_chain: Tensor, config: LLMMRDConfig) -> Tensor:
    """For each post: the paper's tau^2 KL; or 1 - cosine; or the CE of picking its own chain among the batch's."""
    if config.distillation_loss == "kl":
        tau = config.kl_temperature
        teacher_log_probs = (teacher / tau).log_softmax(-1)
        student_log_probs = (student / tau).log_softmax(-1)
        kl = functional.kl_div(student_log_probs, teacher_log_probs, log_target=True, reduction="none")
        return tau**2 * kl.sum(-1)
    if config.distillation_loss == "cosine":
        return 1 - functional.cosine_similarity(student, teacher)
    cosines = functional.normalize(student) @ functional.normalize(teacher).T
    scores = (cosines / CONTRASTIVE_TEMPERATURE).masked_fill(~has_chain, -1e4)
    return -scores.log_softmax(-1).diagonal()
