"""Sparse message passing along fixed, weighted edges."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch_geometric import EdgeIndex
from torch_geometric.utils import add_self_loops, remove_self_loops


def gcn_scale(degree: Tensor) -> Tensor:
    """The diagonal of a GCN's ``D^-½``, from the nodes' incoming edges without their self-loops."""
    return (degree + 1).float().rsqrt()


class Propagation:
    """Sum ``weight · x[source]`` into each target, as a sparse product that is prepared once.

    Messages run from row 0 of `edge_index` to row 1, and repeated edges add up.
    """

    def __init__(self, edge_index: Tensor, weight: Tensor, num_nodes: int) -> None:
        # 32 bits halve the memory, and are what the sparse product works with.
        source, target = edge_index.int() if edge_index.shape[1] < 2**31 else edge_index
        target, order = target.sort(stable=True)
        rows = torch.stack([target, source[order]])
        self.adjacency = EdgeIndex(rows, sparse_size=(num_nodes, num_nodes), sort_order="row")
        self.weight = weight[order]
        with warnings.catch_warnings():  # torch's remarks on CSR come once, and are not for users
            warnings.filterwarnings("ignore", "Sparse (CSR|invariant)")
            self.adjacency.to_sparse_csr(self.weight)

    @classmethod
    def gcn(cls, edge_index: Tensor, num_nodes: int) -> "Propagation":
        """``Â = D^-½ (A + I) D^-½`` as in `GCNConv`, where D counts incoming edges."""
        edge_index = remove_self_loops(edge_index)[0]
        scale = gcn_scale(edge_index[1].bincount(minlength=num_nodes))
        edge_index = add_self_loops(edge_index, num_nodes=num_nodes)[0]
        return cls(edge_index, scale[edge_index[0]] * scale[edge_index[1]], num_nodes)

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad or self.weight.requires_grad:
            return self.adjacency.matmul(x, input_value=self.weight)
        # The same sums, several times as fast on a CPU, but with a slower backward pass.
        sources, starts = self.adjacency.as_tensor()[1], self.adjacency.get_indptr()[:-1]
        return embedding_bag(sources, x, starts, mode="sum", per_sample_weights=self.weight)
