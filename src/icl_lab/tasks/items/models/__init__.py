"""The model of items."""
