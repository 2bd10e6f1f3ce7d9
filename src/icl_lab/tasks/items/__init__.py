"""Bursty labelled items, which can be answered from the context or from the weights."""
