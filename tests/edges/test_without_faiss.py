"""macOS's path, on any system: FAISS is never imported, and PyTorch searches."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np, sklearn.base, torch_geometric  # they must see the true platform
import mvgraph.features.dense

sys.modules["faiss"], true_platform, sys.platform = None, sys.platform, "darwin"
import mvgraph.edges
sys.platform = true_platform

import mvgraph as mvg

rng = np.random.default_rng(0)
y = rng.integers(3, size=300)
views = [5 * np.eye(3)[y] + rng.normal(size=(300, 3)) for _ in range(2)]
graph = mvg.transforms.DropViews(0.5, random_state=0)(mvg.MultiViewGraph.from_views(views))
for model in mvg.GraphConsensus(3), mvg.SI3(3, epochs=30), mvg.LRGR(3, epochs=10):
    labels = model.set_params(random_state=0).fit(graph).predict(graph)
    assert mvg.metrics.evaluate(y, labels)["acc"] > 0.95
assert np.isfinite(model.impute(graph).values["view_0"]).all(axis=None)
found, true = (mvg.edges.knn_edges(views[0], exact=exact) for exact in (False, True))
assert (found == true).float().mean() > 0.95
"""


def test_everything_runs_where_faiss_cannot_be_imported():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
