"""What no paper mentions: flags, weight files, run folders and resuming. May import `data` and `model`."""
