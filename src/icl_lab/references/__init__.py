"""Predictors that need no training, against which a model is read."""
