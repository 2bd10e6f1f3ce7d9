"""The analyses that take any task: a predictor in; scores by context, results and charts out."""
