"""Networks, their token layouts and their named sites."""
