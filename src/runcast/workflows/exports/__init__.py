"""Resource settings in each engine's own language. Every function here is pure."""
