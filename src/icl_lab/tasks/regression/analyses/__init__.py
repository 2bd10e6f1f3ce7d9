"""The analyses of regression alone."""
