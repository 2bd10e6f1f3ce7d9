"""Results in; figures, tables and one HTML page out."""
