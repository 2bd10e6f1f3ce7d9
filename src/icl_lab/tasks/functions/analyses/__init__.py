"""The analyses of classification alone."""
