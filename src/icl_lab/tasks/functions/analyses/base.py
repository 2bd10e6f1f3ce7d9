"""What the analyses of classification share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Test
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.core.metrics import accuracy, as_table, number_contexts, share_among, unanswered
from icl_lab.core.prompts import Points, Predictor, ask
from icl_lab.tasks.functions.families import FamilyNames
from icl_lab.tasks.functions.task import FunctionTask

# Its conditions, and its batches, each with the second function's targets.
PairTest = tuple[dict[str, Any], Iterator[tuple[Points, Tensor]]]


class PairAnalysis(SuiteAnalysis):
    """It sets one family against another. No one function is right, so it has no ceiling."""

    task_type = FunctionTask

    families: FamilyNames = Field(
        ("LC", "CC"), min_length=2, max_length=2, description="The two families."
    )

    @abstractmethod
    def trials(self, task: FunctionTask) -> Iterator[PairTest]: ...

    def prompts(self, task: FunctionTask) -> Iterator[Test]:
        """Each prompt twice: with the first function's targets, and with the second's."""
        first, second = self.families
        for where, pairs in self.trials(task):
            yield where | {"targets_of": first}, (prompts for prompts, _ in pairs)
        for where, pairs in self.trials(task):
            batches = (replace(prompts, targets=targets) for prompts, targets in pairs)
            yield where | {"targets_of": second}, batches

    def score(self, predictor: Predictor, task: FunctionTask) -> pd.DataFrame:
        return pd.concat(
            self._score_against_both(predictor, pairs).assign(**where)
            for where, pairs in self.trials(task)
        )

    def _score_against_both(
        self, predictor: Predictor, batches: Iterable[tuple[Points, Tensor]]
    ) -> pd.DataFrame:
        """A row for each context of two functions: accuracy against each, and their own agreement.
        Then the queries on which they agree, and those on which they differ, are scored apart."""
        tables = []
        for prompts, second_targets in batches:
            answers, agree = ask(predictor, prompts), prompts.targets == second_targets
            logits = answers.logits
            assert logits is not None
            sure = logits.softmax(-1).amax(-1) if answers.has_class_axis else logits.abs().sigmoid()
            scores = {
                f"accuracy_{self.families[0]}": accuracy(answers, prompts.targets),
                f"accuracy_{self.families[1]}": accuracy(answers, second_targets),
                "agreement": agree.double().mean(1),
                "accuracy_agreeing": share_among(answers.credit(prompts.targets), agree),
                "confidence_agreeing": share_among(sure, agree),
                "confidence_differing": share_among(sure, ~agree),
            }
            tables.append(as_table(scores | unanswered(answers), answers.diagnostics))
        return number_contexts(tables)
