"""Demos, accuracy runs and benchmarks, written on mvgraph's public names only."""
