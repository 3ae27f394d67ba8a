"""The weights that `scripts/fit_memory.py` learns from real posts and their fact-checks."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

WEIGHTS_FILE = Path(__file__).with_name("weights.safetensors")


class Weights(NamedTuple):
    """For x, a candidate's FEATURES:  rank score = rank . x,  and  chance = sigmoid(chance . x + bias).

    The chance is that the post is about that claim. `adapter` is a linear map under which posts lie nearer to theirs.
    For v, a remark's vector, the chance that it disputes a claim is sigmoid(stance . v + stance_bias).
    """

    rank: np.ndarray
    chance: np.ndarray
    bias: np.ndarray
    adapter: np.ndarray
    stance: np.ndarray
    stance_bias: np.ndarray

    def chances(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ self.chance + self.bias)

    def dispute_chances(self, remarks: np.ndarray) -> np.ndarray:
        return expit(remarks @ self.stance + self.stance_bias)


@cache
def load_weights() -> Weights:
    return Weights(**{name: values.astype(np.float32) for name, values in load_file(WEIGHTS_FILE).items()})
