"""Tests that need another program skip without it, or fail where RUNCAST_TEST_EVERYTHING is set, as in CI."""

import os

import pytest


def require(present, what):
    """`require(shutil.which("sbatch"), "Slurm (apt-get install slurm-client)")`."""
    if not present:
        (pytest.fail if os.environ.get("RUNCAST_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")
