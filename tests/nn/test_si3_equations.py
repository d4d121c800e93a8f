import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Normal, kl_divergence

from mvgraph import nn
from mvgraph.cluster.si3.posteriors import Posteriors

close = torch.testing.assert_close


@pytest.fixture
def experts(random_graph):
    mask = random_graph.mask
    torch.manual_seed(len(mask))
    mean, var = torch.randn(*mask.shape, 3), torch.rand(*mask.shape, 3) + 0.1
    mean[~mask], var[~mask] = torch.nan, torch.nan
    return mean, var, mask


def plain_product(mean, var, mask):
    """Eq. 15."""
    fused_var = torch.stack([1 / (1 / s[m]).sum(0) for s, m in zip(var, mask, strict=True)])
    sums = torch.stack([(u[m] / s[m]).sum(0) for u, s, m in zip(mean, var, mask, strict=True)])
    return sums * fused_var, fused_var


def plain_fuse(mean, var, mask, selected, k):
    """Eq. 15 to 18, and Eq. 15 again."""
    centre, spread = plain_product(mean, var, mask)
    new_mean, new_var = mean.clone(), var.clone()
    for i, v in selected.nonzero():
        w2 = (centre - centre[i]).square().sum(1) + (spread.sqrt() - spread[i].sqrt()).square().sum(
            1
        )
        near = [j for j in w2.argsort().tolist() if mask[j, v]][:k]
        weight = torch.softmax(-w2[near] / mean.shape[2], dim=0)
        new_mean[i, v] = weight @ mean[near, v]
        new_var[i, v] = weight @ var[near, v] + (mean[near, v].var(0) if len(near) > 1 else 0)
    return plain_product(new_mean, new_var, mask | selected)


def network_for(widths, k=4):
    likelihoods = (["gaussian", "bernoulli"] * 3)[: len(widths)]
    return nn.SI3Network(
        widths,
        n_clusters=4,
        hidden_sizes=[8],
        latent_size=3,
        likelihoods=likelihoods,
        n_neighbors=k,
    )


def test_product_of_experts(experts):
    close(nn.product_of_experts(*experts), plain_product(*experts))


@pytest.mark.parametrize("k", [1, 4])
def test_imputation_and_its_gradient(experts, k):
    mean, var, mask = experts
    selected = ~mask & (torch.rand(mask.shape) < 0.5)
    mean, var = mean.nan_to_num().requires_grad_(), var.nan_to_num(1).requires_grad_()
    fast = network_for([2] * mask.shape[1], k).fuse(mean, var, mask, selected)
    plain = plain_fuse(mean, var, mask, selected, k)
    close(fast, plain)
    gradients = [torch.autograd.grad((a + b).sum(), (mean, var)) for a, b in (fast, plain)]
    close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_fitted_model_imputes_by_the_same_equations(experts):
    mean, var, mask = experts
    selected = ~mask & (torch.rand(mask.shape) < 0.5)
    fused = Posteriors.of((mean, var), mask, mask, 4).fuse((mean, var), mask, selected)
    close(fused, plain_fuse(mean, var, mask, selected, 4)[0])


def test_the_loss_terms_agree_with_torch_distributions(random_graph):
    torch.manual_seed(0)
    mask = random_graph.mask
    xs = [
        x.sigmoid().masked_fill(~mask[:, v, None], torch.nan)
        for v, x in enumerate(random_graph.x_dict.values())
    ]
    network = network_for([x.shape[1] for x in xs])
    prior = network.prior
    with torch.no_grad():
        prior.mean.normal_()
        prior.weight.copy_(torch.tensor([0.1, 0.2, 0.3, 0.4]))
    selected, noise = ~mask & (torch.rand(mask.shape) < 0.5), torch.randn(2, len(mask), 3)
    terms = network(xs, mask, selected, noise)

    mean, var = network.encoders(xs, mask)
    centre, spread = plain_fuse(mean, var, mask, selected, 4)
    components = Normal(prior.mean, prior.var.sqrt())
    expected = dict.fromkeys(terms, 0)
    for i, seen in enumerate(mask):
        posterior = Normal(centre[i], spread[i].sqrt())
        z = centre[i] + spread[i].sqrt() * noise[:, i]
        joint = prior.weight * components.log_prob(z[1]).sum(1).exp()
        close(prior.log_joint(z[1:]).softmax(1)[0], joint / joint.sum())  # Eq. 19
        q = (joint + 1e-10) / (joint + 1e-10).sum()
        expected["kl"] += (
            q @ kl_divergence(posterior, components).sum(1) + q @ (q / prior.weight).log()
        )
        for v in np.flatnonzero(seen):
            out = network.decoders[v](z[0])
            bernoulli = -Bernoulli(logits=out, validate_args=False).log_prob(xs[v][i])
            expected["reconstruction"] += (bernoulli if v % 2 else (out - xs[v][i]) ** 2).sum()
            expert = Normal(mean[i, v], var[i, v].sqrt())
            expected["coherence"] += kl_divergence(posterior, expert).sum() / seen.sum()  # Eq. 21
    close(terms, {name: total / len(mask) for name, total in expected.items()})


def test_only_observed_rows_pass_through_the_networks(random_graph):
    xs, mask = list(random_graph.x_dict.values()), random_graph.mask
    network, sizes = network_for([x.shape[1] for x in xs]), []
    for module in *network.encoders, *network.decoders:
        module.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    network(xs, mask, ~mask, torch.zeros(2, len(mask), 3))
    assert sizes == mask.sum(dim=0).tolist() * 2
