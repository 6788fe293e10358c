"""A file for each format: bytes in, runs out. `formats.py` lists them."""
