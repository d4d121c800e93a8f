"""DCP (Lin et al.): dual contrastive prediction, with view 0 as the core view."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import mse_loss

import mvgraph as mvg
from experiments.hosts.inputs import read_views
from experiments.hosts.layers import perceptron, seeded_generator

_ENTROPY_WEIGHT = 10
_SIDE_WEIGHT = 0.1  # of reconstruction, of prediction, and of the contrast with views past 1


def contrast(first: Tensor, second: Tensor) -> Tensor:
    """``−Σ P_ab (log P_ab − 10 log p_a − 10 log p_b)``, for the symmetric joint P of two codes."""
    joint = first.T @ second
    joint = ((joint + joint.T) / (2 * joint.sum())).clamp_min(1e-16)
    marginal = joint.sum(dim=0)
    return 2 * _ENTROPY_WEIGHT * (marginal * marginal.log()).sum() - (joint * joint.log()).sum()


def _normed_relu(width: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm1d(width), nn.ReLU(inplace=True))


class DCPNetwork(nn.Module):
    """An autoencoder for each view, and predictors between view 0's code and each other's."""

    def __init__(
        self,
        inputs: Sequence[int],
        widths: Sequence[int],
        size: int,
        predictor_widths: Sequence[int],
        generator: torch.Generator,
    ) -> None:
        super().__init__()

        def softmax_perceptron(*path: int) -> nn.Module:
            return perceptron(path, _normed_relu, generator).append(nn.Softmax(dim=1))

        self.encoders = nn.ModuleList(softmax_perceptron(d, *widths, size) for d in inputs)
        self.decoders = nn.ModuleList(
            perceptron([size, *reversed(widths), d], _normed_relu, generator) for d in inputs
        )
        self.to_core = nn.ModuleList(
            softmax_perceptron(size, *predictor_widths, size) for _ in inputs[1:]
        )
        self.from_core = nn.ModuleList(
            softmax_perceptron(size, *predictor_widths, size) for _ in inputs[1:]
        )

    def loss(self, xs: Sequence[Tensor], *, predict: bool) -> Tensor:
        """The loss on complete samples: summed over views, and averaged over pairs with view 0."""
        codes = [encoder(x) for encoder, x in zip(self.encoders, xs, strict=True)]
        errors = [mse_loss(g(z), x) for g, z, x in zip(self.decoders, codes, xs, strict=True)]
        core, pairs = codes[0], []
        for j, code in enumerate(codes[1:]):
            pair = contrast(core, code) * (1 if j == 0 else _SIDE_WEIGHT)
            if predict:
                there, back = self.from_core[j](core), self.to_core[j](code)
                pair = pair + _SIDE_WEIGHT * (mse_loss(there, code) + mse_loss(back, core))
            pairs.append(pair)
        return torch.stack(pairs).mean() + _SIDE_WEIGHT * torch.stack(errors).sum()

    @torch.no_grad()
    def embed(self, xs: Sequence[Tensor], present: Tensor) -> Tensor:
        """Concatenate the codes. A missing core is predicted first, and the others from it."""
        codes = []
        for encoder, x, rows in zip(self.encoders, xs, present.T, strict=True):
            own = encoder(x[rows])
            codes.append(own.new_zeros(len(x), own.shape[1]).index_put_((rows,), own))
        core, others, lacking = codes[0], codes[1:], ~present[:, 0]
        for predictor, code, rows in zip(self.to_core, others, present.T[1:], strict=True):
            core[lacking & rows] += predictor(code[lacking & rows])
        core[lacking] /= present[lacking].sum(dim=1, keepdim=True)
        for predictor, code, rows in zip(self.from_core, others, present.T[1:], strict=True):
            code[~rows] = predictor(core[~rows])
        return torch.cat(codes, dim=1)


@dataclass
class DCP:
    """Train on complete samples, predict the codes of missing views, and cluster all codes.

    Imputed rows count as observed ones, so a sample that they complete is trained on. An epoch
    holds full batches only. The authors' code therefore takes no step at all with fewer complete
    samples than a batch, which ``epochs=0`` repeats; here they form one smaller batch. A fit leaves
    `embedding_`, and the loss of each step in `losses_`.

    Parameters
    ----------
    widths, latent_size, predictor_widths
        The hidden layers of an encoder, the size of a view's code, and those of a predictor.
    epochs, max_steps
        Training ends at whichever comes first. The predictors join after a third of it.
    batch_size, learning_rate
        Of Adam.
    scaling
        A method of `ScaleViews`.
    """

    n_clusters: int
    _: KW_ONLY
    widths: Sequence[int] = (1024, 1024, 1024)
    latent_size: int = 128
    predictor_widths: Sequence[int] = (128, 256, 128, 256, 128)
    epochs: int = 300
    max_steps: int | None = None
    batch_size: int = 256
    learning_rate: float = 1e-4
    scaling: str = "none"
    random_state: int | None = None

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        """Train the network, and cluster the concatenated codes by k-means."""
        generator = seeded_generator(self.random_state)
        xs, present = read_views(graph, self.scaling)
        complete = present.all(dim=1).nonzero().ravel()
        if len(xs) < 2 or len(complete) < 2:
            raise ValueError(
                f"DCP needs at least 2 views and 2 complete samples, got {len(xs)} and "
                f"{len(complete)}."
            )
        size = min(self.batch_size, len(complete))
        steps = self.epochs * (len(complete) // size)
        steps = steps if self.max_steps is None else min(steps, self.max_steps)

        inputs = [x.shape[1] for x in xs]
        network = DCPNetwork(
            inputs, self.widths, self.latent_size, self.predictor_widths, generator
        )
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        self.losses_: list[float] = []
        for step, rows in enumerate(islice(_full_batches(complete, size, generator), steps)):
            loss = network.loss([x[rows] for x in xs], predict=step >= steps / 3)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            self.losses_.append(loss.item())

        self.embedding_ = network.eval().embed(xs, present).numpy()
        kmeans = KMeans(self.n_clusters, n_init=10, random_state=self.random_state)
        return kmeans.fit_predict(self.embedding_)


def _full_batches(rows: Tensor, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Batches of shuffled `rows`, epoch after epoch, without each epoch's remainder."""
    while True:
        shuffled = rows[torch.randperm(len(rows), generator=generator)]
        yield from shuffled.split(size)[: len(rows) // size]
