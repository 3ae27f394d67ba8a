"""What a model can be trusted with, in a sentence."""

from ..evaluation.metrics import Metrics

# Below this AUC, the order of a queue is little better than chance.
USEFUL_AUC = 0.6
AGREES_WITH_TEACHER = (
    "This model learned from the teacher's verdicts, and its validation scores only say how far it agrees with them, "
    "so it can order a queue but marks every post unsure until you run `fake-news calibrate` on people's labels."
)
SEEN_BEFORE = (
    "The checkpoint that this model started from had learned its validation posts, so their scores are too good and "
    "every post is marked unsure; train that checkpoint with `--hold_out split`, or do without it, or run "
    "`fake-news calibrate` on newer posts."
)
_NEW_POSTS = {
    "events": "posts of events that it had not seen",
    "dates": "posts of dates that it had not seen",
    "topics": "posts on topics that it had not seen",
    "datasets": "posts of datasets that it had not seen",
    "split": "validation posts",
}


def trust_statement(validation: Metrics, hold_out: str, fake_share: float) -> str:
    """From the scores on validation, the kind of posts that were held out for it, and the share of fakes among them."""
    basis = f"Judged on {validation['n']:,} {_NEW_POSTS[hold_out]}, {fake_share:.0%} of them fake,"
    decided = validation["decided_share"] or 0
    auc = validation["auc"] or 0
    if decided >= 0.01:
        return (
            f"{basis} this model can decide about {decided:.0%} of the posts of such a feed, "
            f"is wrong on about {validation['decided_error']:.0%} of those, and marks the rest unsure."
        )
    if auc >= USEFUL_AUC:
        return (
            f"{basis} this model can order a queue (it ranks a fake above a real post {auc:.0%} of the time), "
            "but it needs more labels from your feed before it can decide posts."
        )
    return f"{basis} this model cannot yet order a queue much better than chance, and needs more labels from your feed."
