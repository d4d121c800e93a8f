"""Compare the plug-in's fills where informativeness selects them and where chance does.

python -m experiments.fills
"""

import numpy as np

import mvgraph as mvg
from experiments.cases import Case


def error_share(case: Case, scores: str, seed: int) -> float:
    """The fills' squared error in z-scores, as a share of the column mean's."""
    truth = Case(case.dataset).graph(seed).to_views()
    filled = mvg.transforms.SelectiveImpute(scores=scores, random_state=seed)(case.graph(seed))
    errors = np.zeros(2)
    for view, x in filled.to_views().items():
        seen, rows = x[filled[view].observed.numpy()], filled[view].imputed.numpy()
        guesses = np.stack(np.broadcast_arrays(x[rows], seen.mean(0)))
        errors += np.square((guesses - truth[view][rows]) / seen.std(0)).sum(axis=(1, 2))
    return float(errors[0] / errors[1])


def main() -> None:
    for protocol in "entries", "samples":
        for scores in "informativeness", "random":
            case = Case("scene15", protocol, 0.5)
            share = np.mean([error_share(case, scores, seed) for seed in range(3)])
            print(f"{protocol}, {scores}: {share:.2f}")


if __name__ == "__main__":
    main()
