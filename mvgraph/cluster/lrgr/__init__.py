"""LRGR: its training, its predictor and its estimator."""
