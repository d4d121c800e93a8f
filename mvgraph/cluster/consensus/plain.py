"""When the groups that gaps set apart are the answer, and no search is needed."""

import copy

import torch
from torch import Tensor

from mvgraph.cluster.consensus.gaps import residuals, separated_groups
from mvgraph.cluster.consensus.survey import Survey

_NOISE_RANGE = 2.0  # times the median variance, up to which a direction is taken for noise
_MARGIN = 2.0
_MOST_TRIED = 4  # unrelated views that are each tried alone


def are_plain(survey: Survey, n_clusters: int, *, given: bool) -> bool:
    """Whether the groups, joined into so many clusters, are the answer.

    A few outliers or one odd column have a gap too. They must not take the place of a stronger
    direction inside the groups, along which overlapping clusters may lie. If K was `given`, that
    holds for each of the clusters, and the more for a small one.
    """
    if not survey.groups.simple or survey.groups.count < n_clusters:
        return False
    x, labels = torch.cat(survey.completed, dim=1), survey.joined_groups(n_clusters)
    coarser = survey.joined_groups(max(n_clusters - 1, 1) if given else 1)
    gain = (residuals(x, coarser).square() - residuals(x, labels).square()).sum() / len(x)
    if given:
        gain *= labels.bincount().min() * n_clusters / len(x) / _MARGIN
    views = zip(survey.views.xs, survey.views.mask.T, survey.weights, strict=True)
    return bool(gain >= sum(w**2 * _hidden(x[s], survey.groups.labels[s]) for x, s, w in views))


def plain_survey(survey: Survey, generator: torch.Generator) -> Survey | None:
    """This survey or a variant of it, if its groups are plainly the K that was given."""
    count, weights = survey.n_clusters, survey.weights
    if are_plain(survey, count, given=True):
        return survey
    if groups := separated_groups(survey.completed, survey.counted, count):
        other = copy.copy(survey)
        other.groups = groups
        if are_plain(other, count, given=True):
            return other
    if survey.gapped:  # a narrow view may hold the clusters that are lacking
        raised = weights.index_fill(0, weights.new_tensor(survey.gapped).long(), 1)
        if are_plain(other := Survey(survey.views, count, generator, raised), count, given=True):
            return other
    strong = (weights > 0.5).nonzero().ravel()
    if survey.unrelated and 1 < len(strong) <= _MOST_TRIED:  # one may hide the gaps of another
        for alone in torch.eye(len(weights)).to(weights)[strong]:
            other = Survey(survey.views, count, generator, alone)
            if other.groups.count == count and are_plain(other, count, given=True):
                return other
    return None


def credited_weights(survey: Survey, labels: Tensor) -> Tensor:
    """The weights, with 1 for a view with a gap most of whose variance the clusters explain."""
    weights = survey.weights.clone()
    for v in survey.gapped:
        seen = survey.views.mask[:, v]
        x = survey.views.xs[v][seen]
        if residuals(x, labels[seen]).square().sum() < (x - x.mean(dim=0)).square().sum() / 2:
            weights[v] = 1
    return weights


def _hidden(x: Tensor, labels: Tensor) -> Tensor:
    """The variance of the strongest direction inside the groups beyond noise, in columns' worth."""
    spread = torch.linalg.svdvals(residuals(x, labels)).square() / len(x)
    edge = 1.1 * (1 + (x.shape[1] / len(x)) ** 0.5) ** 2 * spread.sum() / x.shape[1]
    excess = (spread[0] - edge.maximum(_NOISE_RANGE * spread.median())).clamp_min(0)
    return excess / x.var(dim=0, correction=0).mean().clamp_min(1e-12)
