"""What tasks of token sequences share: their checks and references, and users' own tasks."""
