"""Prompts whose labels are real numbers: the benchmark of Garg and others (2022)."""
