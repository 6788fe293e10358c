"""Measuring a process, a machine and an input file."""
