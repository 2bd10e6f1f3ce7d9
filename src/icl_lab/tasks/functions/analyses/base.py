"""What the analyses of classification share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.needs import Needs
from icl_lab.core.metrics import accuracy, as_table, number_contexts, share_among, unanswered
from icl_lab.core.prompts import Points, Predictor, ask
from icl_lab.core.suites import PairedSuite, Suite
from icl_lab.tasks.functions.families import FamilyNames
from icl_lab.tasks.functions.task import FunctionTask

# Draws batches with the first function's targets, each beside the second function's targets.
Draw = Callable[[], Iterator[tuple[Points, Tensor]]]


class PairAnalysis(SuiteAnalysis):
    """An analysis that sets one family against another. No one function is right, so it has no
    ceiling."""

    needs = Needs(task=FunctionTask)

    families: FamilyNames = Field(
        ("LC", "CC"), min_length=2, max_length=2, description="The two families."
    )

    def suite_of(self, task: FunctionTask, draw: Draw, **conditions: Any) -> PairedSuite:
        """Return prompts with the first function's targets, whose partners have the second's."""
        first, second = self.families
        return PairedSuite(
            conditions,
            lambda: (prompts for prompts, _ in draw()),
            (),
            partners=lambda: (replace(prompts, targets=targets) for prompts, targets in draw()),
            sides=(first, second),
            key=[task.of_one_family(first), task.of_one_family(second)],
        )

    def score(self, predictor: Predictor, suite: Suite, task: FunctionTask) -> pd.DataFrame:
        """Score each context against both functions, and note how far those agree. Then the
        queries on which they agree, and those on which they differ, are scored apart."""
        assert isinstance(suite, PairedSuite)
        tables = []
        for prompts, partner in suite.pairs():
            answers, agree = ask(predictor, prompts), prompts.targets == partner.targets
            logits = answers.logits
            assert logits is not None
            sure = logits.softmax(-1).amax(-1) if answers.has_class_axis else logits.abs().sigmoid()
            scores = {
                f"accuracy_{self.families[0]}": accuracy(answers, prompts.targets),
                f"accuracy_{self.families[1]}": accuracy(answers, partner.targets),
                "agreement": agree.double().mean(1),
                "accuracy_agreeing": share_among(answers.credit(prompts.targets), agree),
                "confidence_agreeing": share_among(sure, agree),
                "confidence_differing": share_among(sure, ~agree),
            }
            tables.append(as_table(scores | unanswered(answers), answers.diagnostics))
        return number_contexts(tables)
