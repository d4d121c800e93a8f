"""Which columns of a view hold structure, and which only noise."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_dense
from mvgraph._linalg import product
from mvgraph._memory import row_slices
from mvgraph._random import fixed_sample
from mvgraph.features.columns import map_cells, moments

_ROWS = 1000  # enough to judge by
_PAIRS = 2**24  # of columns, that are compared
_NOISE_COLUMNS = 20  # beside a few columns with structure, all the others count as so many
_CHANCE = 1.15  # times the largest eigenvalue that noise should give, it may still be noise
_GAP, _MOST_GAIN = 4.0, 6.0


class Structure(NamedTuple):
    """What `find_structure` found."""

    strength: float  #: about how many columns' worth of variance they share, beyond chance
    gains: np.ndarray  #: a factor for each column


def find_structure(x: Any, flags: np.ndarray, *, weigh: bool) -> Structure:
    """Examine a matrix without NaN, in which the columns `flags` have two values.

    With `weigh`, where a few columns correlate or have a gap, and the others together are no more
    than noise, those others lose weight. They would else drown the few.
    """
    x = x[fixed_sample(x.shape[0], _ROWS).sort()[0].numpy()]
    mean, variance = moments(x)
    varies, gains = variance > 0, np.ones(x.shape[1], dtype=np.float32)
    if varies.sum() < 2 or x.shape[0] < 8:
        return Structure(0.0, gains)
    blocks = _category_blocks(x, flags & varies)
    filled = (x != 0).sum(axis=0)
    # Rare events coincide too often for a normal test, and many would not fit densely.
    common = np.flatnonzero(varies & (filled >= 0.1 * x.shape[0]))
    rare = np.flatnonzero(varies & (filled < 0.1 * x.shape[0]))

    def strength(columns: np.ndarray) -> float:
        return _strength(x[:, columns], mean[columns], variance[columns], blocks[columns])

    whole = strength(np.flatnonzero(varies))
    if len(common) < 2 or not weigh:
        return Structure(whole, gains)
    z = torch.from_numpy((to_dense(x[:, common]) - mean[common]) / variance[common] ** 0.5).float()
    gaps, partnered = _gap_ratios(z), _partnered(z, torch.from_numpy(blocks[common]))
    partnered &= partnered.sum() >= 3
    telling = (gaps > _GAP) | partnered
    rest = np.concatenate([common[~telling], rare])
    if telling.any() and len(rest) and strength(rest) == 0:
        noise, noise_flags = rest[~flags[rest]], rest[flags[rest]]
        gains[noise] = min(1, (_NOISE_COLUMNS / max(len(noise), 1)) ** 0.5)
        gains[noise_flags] = min(0.5, (telling.sum() / max(len(noise_flags), 1)) ** 0.5)
        # A lone column's gaps should set its scale, and not its spread.
        gains[common] *= np.where(telling & ~partnered, gaps.clip(max=_MOST_GAIN), 1)
    return Structure(whole, gains)


def _category_blocks(x: Any, flags: np.ndarray) -> np.ndarray:
    """A number for each column. Adjacent flags that exclude each other, as levels do, share one."""
    blocks = np.arange(x.shape[1])
    if len(pairs := np.flatnonzero(flags[1:] & flags[:-1])):
        on = map_cells(x, lambda values, top: 1.0 * (values == top), to_dense(x.max(axis=0)))
        shares = on.mean(axis=0)
        together = (on[:, pairs] * on[:, pairs + 1]).sum(axis=0)
        expected = shares[pairs] * shares[pairs + 1] * x.shape[0]
        joined = np.zeros(x.shape[1], dtype=bool)
        joined[pairs + 1] = (together == 0) & (expected >= 0.5)
        blocks = (~joined).cumsum()
    return blocks


def _strength(x: Any, mean: np.ndarray, variance: np.ndarray, blocks: np.ndarray) -> float:
    """From the largest eigenvalue of the correlations, without those inside a block."""
    size, width = x.shape
    low, high = to_dense(x.min(axis=0)), to_dense(x.max(axis=0))
    deviation = variance**0.5
    if sp.issparse(x):
        z, centre = map_cells(x, np.divide, deviation), mean / deviation
    else:
        z, centre = ((x - mean) / deviation).astype(np.float32), 0 * mean
    # One row that has nearly every flag would else make all of them correlate.
    norms = (z * z).sum(axis=1) - 2 * product(z, centre.astype(z.dtype)) + np.square(centre).sum()
    votes = np.minimum(1, 2 * np.quantile(norms, 0.9) / np.maximum(norms, 1e-30))
    # Two levels of one category correlate by minus the product of these, which is no structure.
    odds = ((mean - low) / np.maximum(high - mean, 1e-30)).clip(0) ** 0.5
    v, value = np.random.default_rng(0).normal(size=width), 0.0
    for _ in range(12):
        v = (v / max(np.square(v).sum() ** 0.5, 1e-30)).astype(z.dtype)
        scores = (votes * (product(z, v) - (centre * v).sum())).astype(z.dtype)
        image = (product(z.T, scores) - centre * scores.sum()) / size
        image += odds * (np.bincount(blocks, odds * v)[blocks] - odds * v)
        v, value = image, float((v * image).sum())
    noise = (1 + (width / size) ** 0.5) ** 2
    return max(value / noise - _CHANCE, 0.0) * min(noise, 4)  # a wide view's noise varies more


def _partnered(z: Tensor, blocks: Tensor) -> np.ndarray:
    """The columns of z-scores that correlate with another one far beyond chance."""
    size, width = z.shape
    chance = np.tanh(((2 * np.log(width)) ** 0.5 + 1.5) / (size - 3) ** 0.5)
    others, found = fixed_sample(width, max(_PAIRS // width, 1)), []
    for part in row_slices(width, len(others)):
        r = (
            (z[:, part].T @ z[:, others])
            .abs_()
            .masked_fill_(blocks[part, None] == blocks[others], 0)
        )
        found.append(r.amax(dim=1) > chance * size)
    return torch.cat(found).numpy()


def _gap_ratios(z: Tensor) -> np.ndarray:
    """How much wider a column's emptiest quantile bin is than the fullest on either side of it."""
    bins = min(16, len(z) // 20)
    if bins < 4:
        return np.zeros(z.shape[1])
    ranks = np.linspace(0, len(z) - 1, bins + 1).astype(int)
    widths = np.diff(np.sort(z.numpy().T, axis=1)[:, ranks], axis=1)
    left = np.minimum.accumulate(widths, axis=1)[:, :-2]
    right = np.minimum.accumulate(widths[:, ::-1], axis=1)[:, -3::-1]
    ratios = (widths[:, 1:-1] / np.maximum(np.maximum(left, right), 1e-30)).max(axis=1)
    return np.where(widths.min(axis=1) > 0, ratios, 0)  # with ties, every step would be a gap
