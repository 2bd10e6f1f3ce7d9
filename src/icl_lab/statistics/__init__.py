"""Confidence intervals of mean scores, and the rules that turn them into verdicts."""
