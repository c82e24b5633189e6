"""Statistics, tables and figures from prediction files. May import `data`, never `model` or torch."""

import compat  # noqa: F401  (keeps released import paths working)
