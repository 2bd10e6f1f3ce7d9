"""Multi-query associative recall: pairs of keys and values, and then each key again."""
