"""Scores a command line on public run histories. See __main__.py."""
