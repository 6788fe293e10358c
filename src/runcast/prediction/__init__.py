"""Which model answers a question, how it stays fresh, and what its answer warns of."""
