"""Examples and tasks: reading, sampling and shuffling. It imports no other package of ours."""

import compat  # noqa: F401  (keeps released import paths working)
