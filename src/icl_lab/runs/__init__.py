"""One model, from its run file to a trained predictor."""
