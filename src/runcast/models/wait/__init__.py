"""Queue wait as a mixture density network."""
