"""The names that users' own code may not take: those built in at the first release.

These lists never grow. Where a later built-in has the name of a user's plug-in or run, the user's
wins, so that their study keeps working.
"""

# fmt: off
RESERVED_ANALYSES = (
    "accuracy", "agreement", "ambiguity", "attention", "context_length", "error", "exact_match",
    "head_groups", "heads", "identifiability", "labels", "mistakes", "mixture", "over_training",
    "patching", "picture", "probe", "task_map",
)
RESERVED_REFERENCES = (
    "averaging", "blind", "boosting", "ceiling", "ideal", "kernel", "knn", "lasso", "least_squares",
    "logistic", "majority", "network", "raw_prompt", "ridge", "selector", "tree", "untrained",
    "zero",
)
# fmt: on
