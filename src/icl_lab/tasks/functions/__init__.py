"""Points labelled with classes by families of functions, one to a prompt or blended."""
