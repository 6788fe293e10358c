"""A whole site's models: `learning.py` makes them from its staff's store, and `models.py` is what its users read."""
