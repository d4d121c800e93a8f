"""PyG transforms for a `MultiViewGraph`. None changes the graph that it is given."""

from mvgraph.features.view_scaler import ViewScaler
from mvgraph.transforms.drop_views import DropViews
from mvgraph.transforms.scale_views import ScaleViews
from mvgraph.transforms.selective_impute import SelectiveImpute
from mvgraph.transforms.view_knn import ViewKNN

__all__ = ["DropViews", "ScaleViews", "SelectiveImpute", "ViewKNN", "ViewScaler"]
