"""SI³'s network: a variational autoencoder for each view, around one latent space."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvgraph.edges.latent import batch_latent_edges, latent_points
from mvgraph.nn.mlp import mlp
from mvgraph.nn.rows import needed_rows
from mvgraph.nn.si3 import gaussian
from mvgraph.nn.si3.mixture import MixturePrior


class ViewEncoders(nn.ModuleList):
    """One perceptron for each view, whose last layer holds the heads for mean and variance."""

    def forward(self, xs: Sequence[Tensor], mask: Tensor) -> tuple[Tensor, Tensor]:
        """Encode the observed rows only (SI³ Eq. 13) into ``[N, V, d]`` means and variances."""
        outputs = []
        for encoder, x, seen in zip(self, xs, mask.T, strict=True):
            rows = needed_rows(seen)
            output = encoder(x[rows]) * seen[rows, None]
            outputs.append(output.new_zeros(len(x), output.shape[1]).index_copy(0, rows, output))
        mean, raw_var = torch.stack(outputs, dim=1).chunk(2, dim=2)
        return mean, nn.functional.softplus(raw_var) + 1e-6


class SI3Network(nn.Module):
    """Encoders, mirrored decoders and the mixture prior of SI³.

    Parameters
    ----------
    widths
        The number of features in each view.
    likelihoods
        ``"gaussian"`` or ``"bernoulli"`` for each view.
    n_neighbors
        Latent neighbours for each imputed position.
    """

    def __init__(
        self,
        widths: Sequence[int],
        *,
        n_clusters: int,
        hidden_sizes: Sequence[int],
        latent_size: int,
        likelihoods: Sequence[str],
        n_neighbors: int = 10,
    ) -> None:
        super().__init__()
        self.architecture = {  # all that it takes to build the network again
            "widths": list(widths),
            "n_clusters": n_clusters,
            "hidden_sizes": list(hidden_sizes),
            "latent_size": latent_size,
            "likelihoods": list(likelihoods),
            "n_neighbors": n_neighbors,
        }
        self.likelihoods = list(likelihoods)
        self.n_neighbors = n_neighbors
        self.encoders = ViewEncoders(mlp(d, *hidden_sizes, 2 * latent_size) for d in widths)
        self.decoders = nn.ModuleList(mlp(latent_size, *hidden_sizes[::-1], d) for d in widths)
        self.prior = MixturePrior(n_clusters, latent_size)
        # Informativeness is scored on pretrained codes, for new samples too.
        self.pretrained = copy.deepcopy(self.encoders).requires_grad_(False)

    def autoencode(self, v: int, x: Tensor) -> Tensor:
        """Reconstruct rows of view v from their means alone, as pretraining does (SI³ Eq. 6)."""
        return self.decoders[v](self.encoders[v](x).chunk(2, dim=1)[0])

    def fuse(
        self,
        mean: Tensor,
        var: Tensor,
        mask: Tensor,
        selected: Tensor,
        sources: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Fuse the observed experts, impute the `selected` positions, and fuse again.

        These are lines 6 to 13 of Algorithm 1, on one batch. Neighbours come from its ``[N, V]``
        positions in `sources`, by default all of `mask`.
        """
        fused = gaussian.product_of_experts(mean, var, mask)
        sources = mask if sources is None else sources
        selected = (selected & sources.any(dim=0)).ravel()
        positions = needed_rows(selected)
        if len(positions) == 0:
            return fused
        samples, views = positions // mask.shape[1], positions % mask.shape[1]
        points = latent_points(*fused)
        edges = batch_latent_edges(points, sources, samples, views, self.n_neighbors)
        pairs = points, points.index_select(0, samples)
        new_mean, new_var = gaussian.impute_posterior(pairs, (mean, var), views, *edges)
        new_var = new_var.where(selected[positions, None], torch.inf)
        return gaussian.add_experts(fused, (new_mean, new_var), samples)

    def reconstruction(self, z: Tensor, xs: Sequence[Tensor], mask: Tensor) -> Tensor:
        """The mean negative log-likelihood of the observed rows, which alone are decoded.

        As in the authors' code, a Gaussian view's is its squared error, with no ½.
        """
        total = z.new_zeros(())
        for decoder, likelihood, x, seen in zip(
            self.decoders, self.likelihoods, xs, mask.T, strict=True
        ):
            rows = needed_rows(seen)
            error = (
                nn.functional.mse_loss
                if likelihood == "gaussian"
                else nn.functional.binary_cross_entropy_with_logits
            )
            errors = error(decoder(z.index_select(0, rows)), x[rows], reduction="none")
            total = total + (errors.sum(dim=1) * seen[rows]).sum()
        return total / len(z)

    def forward(
        self,
        xs: Sequence[Tensor],
        mask: Tensor,
        selected: Tensor,
        noise: Tensor,
        *,
        inputs: Sequence[Tensor] | None = None,
        present: Tensor | None = None,
        targets: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The terms of minus SI³ Eq. 22 on one batch, as means over its samples.

        Parameters
        ----------
        noise
            ``[2, N, d]`` standard normal: one draw for the decoders, one for q(c).
        inputs
            What the encoders see, if not `xs` itself.
        present
            The positions that the encoders see, if they include imputed rows beyond `mask`. Those
            are experts, but are never reconstructed and are nobody's neighbour.
        targets
            ``[N, K]`` soft pseudo-labels. They add the term ``guidance``: their cross-entropy with
            the responsibilities of the fused sample, plus that with those of the observed experts.
        """
        present = mask if present is None else present
        mean, var = self.encoders(inputs or xs, present)
        fused = self.fuse(mean, var, present, selected & ~present, sources=mask)
        z = fused[0] + fused[1].sqrt() * noise
        terms = {
            "reconstruction": self.reconstruction(z[0], xs, mask),
            "kl": self.prior.divergence(*fused, z[1]).mean(),
            "coherence": gaussian.coherence(fused, mean, var, present).mean(),
        }
        if targets is not None:
            entropy = nn.functional.cross_entropy
            rows = needed_rows(present.ravel())
            logits = self.prior.log_joint(mean.flatten(0, 1).index_select(0, rows))
            entropies = entropy(logits, targets[rows // mask.shape[1]], reduction="none")
            of_experts = (entropies * present.ravel()[rows]).sum() / present.sum()
            terms["guidance"] = entropy(self.prior.log_joint(z[1]), targets) + of_experts
        return terms
