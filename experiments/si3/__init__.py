"""The experiments of the SI³ paper: ``python -m experiments.si3``."""
