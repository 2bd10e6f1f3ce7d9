"""The analyses that have a form of their own for tables."""
