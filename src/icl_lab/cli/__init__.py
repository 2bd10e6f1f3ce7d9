"""Argument parsing and progress, and no logic."""
