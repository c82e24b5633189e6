"""The audit, a file for each step; run.py calls them in order. May import every other package."""

import compat  # noqa: F401  (keeps released import paths working)
