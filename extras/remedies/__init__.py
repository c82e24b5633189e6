"""Removing a model's reliance on a shortcut (debias.py), and checking that the gain is real (compare.py)."""
