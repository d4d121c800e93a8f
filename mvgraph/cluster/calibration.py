"""Temperature scaling without labels."""

import math

from scipy.optimize import brentq
from torch import Tensor

from mvgraph._random import fixed_sample

_ROWS = 50_000  # enough to know a mean confidence to a thousandth
_HOTTEST = 30.0  # in log T; a network's tight clusters can give logits in the millions
_AT_CHANCE = 100.0


def fit_temperature(logits: Tensor, confidence: float) -> float:
    """The T ≥ 1 at which the largest entry of ``softmax(logits / T)`` averages `confidence`.

    It only ever lowers confidence, and changes no sample's cluster.
    """
    logits = logits[fixed_sample(len(logits), _ROWS)] if len(logits) > _ROWS else logits

    def excess(log_t: float) -> float:
        return float((logits * math.exp(-log_t)).softmax(dim=1).amax(dim=1).mean()) - confidence

    if not excess(0) > 0:
        return 1.0
    if excess(_HOTTEST) >= 0:  # the target is chance itself, and the labels must stay readable
        return _AT_CHANCE
    return math.exp(brentq(excess, 0, _HOTTEST, xtol=1e-4))
