"""The report of a study: its figures, tables and HTML page."""
