"""Making training data cheaply: many small runs and a few large ones."""
