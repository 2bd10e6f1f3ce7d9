"""Networks that read labelled points, for classes or real numbers."""
