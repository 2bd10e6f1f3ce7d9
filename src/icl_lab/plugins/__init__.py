"""A user's own families, models, predictors and analyses."""
