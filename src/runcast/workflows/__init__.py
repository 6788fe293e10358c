"""Whole workflows: their graphs, forecasts of them, and resource settings for their engines."""
