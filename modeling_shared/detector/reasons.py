"""Why a model leaves a post to a person, and what would change that. Each is a result's `unsure_reason`."""

from .unsure_rule import NEVER_SURE

_TRAIN = "label posts from your feed and run `fake-news train` on them"
NEVER_RIGHT_ENOUGH = f"The model has not been right often enough on new posts to decide any. To change that, {_TRAIN}."
NOT_CALIBRATED = "The model was trained further after its calibration. Run `fake-news calibrate` on labelled posts."
LOW_SCORE = f"At this score the model was too often wrong on new posts. Check the post, or {_TRAIN}."
UNFAMILIAR = {
    "words": "Many of its words are new to the model.",
    "topic": "Its subject is unlike those that the model learned from.",
    "picture": "Its picture is unlike those that the model learned from.",
}


def unsure_reason(threshold: float, unfamiliar: list[str], is_calibrated: bool) -> str:
    if threshold >= NEVER_SURE:
        return NEVER_RIGHT_ENOUGH if is_calibrated else NOT_CALIBRATED
    if unfamiliar:
        return f"{UNFAMILIAR[unfamiliar[0]]} To change that, {_TRAIN}."
    return LOW_SCORE
