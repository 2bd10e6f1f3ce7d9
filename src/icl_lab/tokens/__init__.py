"""What tasks of token sequences share: their prompts, metrics and lines, and users' own."""
