"""The network that learns from all of a scheduler's jobs together."""
