"""Rows in, rows out: the statistics, scaling and reduction of a view's columns."""
