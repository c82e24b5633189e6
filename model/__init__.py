"""What the papers describe: RoBERTa, prompts, heads, n-grams, losses and the training loop. May import `data`."""
