"""The experiments of the LRGR paper: ``python -m experiments.lrgr``."""
