"""From a model's estimates to what is asked of the scheduler."""
