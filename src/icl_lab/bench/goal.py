"""The finish line of the race: accuracy on LC and CC, after vanilla training."""

import pandas as pd

GOAL = {"LC": 0.97, "CC": 0.92}
CONTEXTS = 1000  # of validation, for every racer


def curve_of(points: pd.DataFrame) -> pd.DataFrame:
    """Turn validation points into a row for each step, with a column of accuracy for each
    family."""
    accuracy = points[points["metric"] == "accuracy"]
    return accuracy.pivot(index="step", columns="on", values="value").round(6).reset_index()


def meets_goal(curve: pd.DataFrame) -> "pd.Series[bool]":
    return (curve[list(GOAL)] >= pd.Series(GOAL)).all(axis=1)
