"""The files in which graphs and models are saved."""
