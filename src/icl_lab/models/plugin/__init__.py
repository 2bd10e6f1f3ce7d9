"""A user's own model, and the checks that it must pass before any work."""
