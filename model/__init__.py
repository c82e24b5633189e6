"""RoBERTa, the bag of n-grams, and their training. May import `data`."""
