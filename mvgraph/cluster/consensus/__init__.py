"""GraphConsensus: its steps, its predictor and its estimator."""
