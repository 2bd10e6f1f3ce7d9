"""Task distributions: a seed in, a batch of prompts out."""
