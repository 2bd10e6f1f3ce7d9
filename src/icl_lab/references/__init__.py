"""Predictors that need no training, with which a model is compared."""
