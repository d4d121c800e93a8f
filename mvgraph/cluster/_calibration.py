"""Temperature scaling without labels."""

from scipy.optimize import brentq
from torch import Tensor

_HOTTEST = 100.0


def fit_temperature(logits: Tensor, confidence: float) -> float:
    """The T ≥ 1 at which the largest entry of ``softmax(logits / T)`` averages `confidence`.

    It only ever lowers confidence, and changes no sample's cluster.
    """

    def excess(temperature: float) -> float:
        return float((logits / temperature).softmax(dim=1).amax(dim=1).mean()) - confidence

    if not excess(1.0) > 0:
        return 1.0
    return _HOTTEST if excess(_HOTTEST) >= 0 else brentq(excess, 1.0, _HOTTEST, xtol=1e-3)
