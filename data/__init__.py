"""Examples and tasks: reading, sampling and shuffling. It imports no other package of ours."""
