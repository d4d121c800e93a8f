"""Cluster scikit-learn's digits, half of them incomplete, with each estimator."""

import time

import mvgraph as mvg


def main() -> None:
    graph = mvg.transforms.DropViews(0.5, random_state=0)(mvg.datasets.load("digits"))
    print(graph, end="\n\n")
    for estimator in mvg.GraphConsensus, mvg.SI3, mvg.LRGR:
        started = time.perf_counter()
        labels = estimator(10, random_state=0).fit_predict(graph)
        seconds = time.perf_counter() - started
        scores = mvg.metrics.evaluate(graph.y, labels)
        figures = "  ".join(f"{name} {value:.3f}" for name, value in scores.items())
        print(f"{estimator.__name__:15} {figures}  {seconds:.1f} s")


if __name__ == "__main__":
    main()
