"""The references and baselines for regression."""
