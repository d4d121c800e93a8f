"""What the estimators that train a network share."""
