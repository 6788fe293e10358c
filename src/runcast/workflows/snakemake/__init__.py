"""Snakemake: recording its jobs, reading its plan, and giving its rules their resources."""
