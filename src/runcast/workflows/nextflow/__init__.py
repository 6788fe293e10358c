"""Nextflow: what a pipeline's source says of its processes, and a past trace as a workflow."""
