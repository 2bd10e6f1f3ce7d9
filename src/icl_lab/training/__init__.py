"""One training loop for every model, with its optimisers and its choice of hardware."""
