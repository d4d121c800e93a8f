"""Tables of values and of labels."""
