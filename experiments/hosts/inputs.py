"""What a host sees of a graph: plain arrays, in which an imputed row passes for an observed one."""

import torch
from torch import Tensor

import mvgraph as mvg


def read_views(graph: mvg.MultiViewGraph, scaling: str) -> tuple[list[Tensor], Tensor]:
    """Each view at its full width, with NaN rows where missing, and the ``[N, V]`` presence."""
    widths = {view: graph[view].x.shape[1] for view in graph.views}
    scaled = mvg.transforms.ScaleViews(scaling, max_width=widths)(graph)
    return [torch.from_numpy(x) for x in scaled.to_views().values()], scaled.present.cpu()
