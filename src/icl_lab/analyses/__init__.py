"""One file an experiment: a predictor in, a tidy table of scores by context out."""
