"""SI³: its training, its predictor and its estimator."""
