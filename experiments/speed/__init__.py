"""Time and peak memory of each public feature, beside peers and baselines."""
