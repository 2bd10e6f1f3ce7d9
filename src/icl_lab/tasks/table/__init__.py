"""Real tables as tests: a CSV file, a DataFrame, or a table that comes with scikit-learn."""
