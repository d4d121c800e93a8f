"""PyG transforms for a `MultiViewGraph`. None changes the graph that it is given."""

from mvgraph.transforms.drop_views import DropViews
from mvgraph.transforms.scale_views import ScaleViews
from mvgraph.transforms.selective_impute import SelectiveImpute
from mvgraph.transforms.view_knn import ViewKNN
from mvgraph.transforms.view_scaler import ViewScaler

__all__ = ["DropViews", "ScaleViews", "SelectiveImpute", "ViewKNN", "ViewScaler"]
