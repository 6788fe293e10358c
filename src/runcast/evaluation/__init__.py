"""How good the predictions are: replays of history, and the published comparisons."""
