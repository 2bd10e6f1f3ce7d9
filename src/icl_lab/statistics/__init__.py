"""Scores in; means and their intervals out."""
