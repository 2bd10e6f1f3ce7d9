"""The analyses of arithmetic alone."""
