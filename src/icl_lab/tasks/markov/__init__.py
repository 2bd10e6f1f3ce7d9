"""Markov chains: each sequence comes from a chain of its own, or from one of a pool."""
