"""Where the generated answers go wrong. Place 0 is the units. `accuracy` is that of the digit at a
place, over the right answers that are long enough to have it. `share_first_wrong` is the share of
all answers whose lowest wrong digit is there."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Experiment
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.suites import CEILING, SELECTOR
from icl_lab.tasks.arithmetic.analyses.exact_match import AnswersBySplit
from icl_lab.tasks.arithmetic.references import BLIND
from icl_lab.tasks.arithmetic.task import ArithmeticTask


class DecimalPlaces(AnswersBySplit):
    reference_choice = ReferenceChoice((CEILING,), usual=(CEILING, SELECTOR, BLIND))
    conditions = ("split", "place")
    curves_by = ("place",)

    kind: Literal["decimal_places"] = "decimal_places"

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, "split"):
            # A missing answer is NaN, and so is wrong at every place.
            target, answer = part["target"].abs(), part["answer"].astype(float).abs()
            is_right_so_far = pd.Series(True, part.index)
            for place in range(len(str(target.max()))):
                is_right = answer // 10**place % 10 == target // 10**place % 10
                has_place = (target >= 10**place) | (place == 0)
                yield share_row("accuracy", is_right[has_place], place=place, **where)
                is_first_wrong = is_right_so_far & ~is_right
                yield share_row("share_first_wrong", is_first_wrong, place=place, **where)
                is_right_so_far &= is_right

    def metric_names(self, task: ArithmeticTask) -> list[str]:
        return ["accuracy", "share_first_wrong"]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment = experiment.where(metric=ACCURACY.name)
        panels = experiment.panels("split", label="right digits (%)", limits=WHOLE_RANGE)
        caption = f"Each digit of the generated answer. {BANDS}"
        yield Curves(caption, panels, "place", "decimal place (0 is the units)")
