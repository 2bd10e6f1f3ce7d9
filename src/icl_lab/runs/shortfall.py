"""Whether a run's validation shows that it learned its own training tasks."""

import pandas as pd

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.runs.config import Data
from icl_lab.runs.validation import NULLS, TRAINING_TASKS

# A model has not learned its tasks when its whole interval lies under the first share of the
# ceiling or, in regression, over that share of the error of answering 0. A classifier has not
# when it surely makes over the second share of the majority label's errors.
LEARNED_SHARE, LEARNED_ERRORS = 0.9, 0.75


def shortfall(points: pd.DataFrame, data: Data) -> str:
    """From one step's points: how a model fails its own training tasks, or nothing."""
    if points.empty:
        return ""
    if not isinstance(data, ArithmeticData):
        nulls = dict(points[points["metric"].isin(NULLS)][["on", "value"]].to_numpy())
        for own in points[points["metric"] == "error"].itertuples():
            if own.ci_low > LEARNED_SHARE * (null := nulls[own.on]):
                return (
                    f"an error of {own.value:.2f} on {own.on}, against {null:.2f} for answering 0"
                )
        for own in points[points["metric"] == "accuracy"].itertuples():
            null = nulls.get(own.on, 0.5)
            if 1 - own.ci_high > LEARNED_ERRORS * (1 - null):
                return f"{own.value:.1%} on {own.on}, against {null:.1%} for the majority label"
        return ""
    own = {row.metric: row for row in points.itertuples() if row.on == TRAINING_TASKS}
    if own["accuracy"].ci_high >= LEARNED_SHARE * own["ceiling"].value:
        return ""
    accuracy, ceiling = own["accuracy"].value, own["ceiling"].value
    return f"validation accuracy {accuracy:.1%}, against a ceiling of {ceiling:.1%}"
