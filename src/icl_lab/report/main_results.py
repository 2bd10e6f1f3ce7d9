"""Each experiment's main results: its first metric, which its main table and the opening show."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd

from icl_lab.analyses.capabilities import ReadsTraining
from icl_lab.report.findings import Findings

MAX_OPENING_EXPERIMENTS = 6
RARE = 0.1  # a result on a smaller share of its predictor's contexts is no main result


@dataclass(frozen=True)
class Case:
    """The main metric under one set of conditions, with each numeric condition at its largest."""

    conditions: dict[str, Any]
    results: pd.DataFrame  # a row for each predictor


def main_results(findings: Findings, experiment: str) -> Iterator[tuple[list[str], pd.DataFrame]]:
    """Yield the results of an experiment's first metric, in a group for each combination of its
    non-numeric conditions. Each group comes after the names of the conditions that it has."""
    results = findings.subjects(experiment)
    for key in {"head", "against"} & set(results.columns):  # of one seed; of two predictors
        results = results[results[key].isna()]
    if results.empty:
        return
    conditions = findings.study.plan.conditions_of(experiment)
    keys = [key for key in conditions if key in results and results[key].notna().any()]
    words = [key for key in keys if any(isinstance(value, str) for value in results[key])]
    suites = [key for key in words if key in ("family", "split")]
    everything = pd.Series(0, results.index)
    metrics = results.groupby(suites or everything, dropna=False)["metric"].transform("first")
    results = results[results["metric"] == metrics]
    for _, part in results.groupby(words or everything, dropna=False, sort=False):
        yield [key for key in keys if part[key].notna().any()], part


def cases(findings: Findings, experiment: str) -> Iterator[Case]:
    """Yield an experiment's main results, with each numeric condition fixed at one value."""
    for keys, part in main_results(findings, experiment):
        # Such as the highest decimal place, which a single answer may have.
        is_rare = part["n"] < RARE * part.groupby("predictor")["n"].transform("max")
        part = part[~is_rare]
        for key in keys:
            if part[key].nunique() > 1:  # take the largest value that the most predictors have
                counts = part.groupby(key)["predictor"].nunique()
                part = part[part[key] == counts[::-1].idxmax()]
        if not part["predictor"].duplicated().any():
            yield Case({key: part[key].iloc[0] for key in keys}, part)


def opening_cases(findings: Findings) -> dict[str, list[Case]]:
    """Return the cases that open the report, by experiment. They are from the first tests of
    behaviour or, in a study with none, the first analyses of a model's internals."""
    analyses = findings.study.plan.analyses
    names = [
        name
        for name, analysis in analyses.items()
        if analysis.reference_choice.any_predictor or isinstance(analysis, ReadsTraining)
    ] or list(analyses)
    by_name = ((name, some) for name in names if (some := list(cases(findings, name))))
    return dict(islice(by_name, MAX_OPENING_EXPERIMENTS))
