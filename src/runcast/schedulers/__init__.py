"""Where jobs are sent to run."""
