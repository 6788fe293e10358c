"""Runs to a matrix of numbers."""
