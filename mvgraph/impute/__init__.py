"""Fill missing views and cells from what a fit kept of its training data."""
