"""Importing configs and runs of dtsip/in-context-learning."""
