"""Solved examples of z = ax + by, whose coefficients are never shown."""
