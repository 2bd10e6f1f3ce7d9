"""The analyses of recall alone."""
