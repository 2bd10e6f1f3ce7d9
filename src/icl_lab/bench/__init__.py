"""`icl bench`: the product beside the usual recipe, on the same cores."""
