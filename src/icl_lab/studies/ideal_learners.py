"""A study's results as they would be if every model were its ideal learner: the Bayes predictor of
its training distribution, which is what perfect training would give."""

from collections.abc import Iterator

import pandas as pd

from icl_lab.analyses.capabilities import CombinesRuns
from icl_lab.analyses.rows import ResultRow, grouped
from icl_lab.core.metrics import UNANSWERED
from icl_lab.core.suites import IDEAL
from icl_lab.studies.plan import DIAGNOSTICS
from icl_lab.studies.results import as_results
from icl_lab.studies.study import Study
from icl_lab.studies.summaries import FAILED_SHARE, Summaries


def with_ideal_learners(study: Study, results: pd.DataFrame, summaries: Summaries) -> pd.DataFrame:
    """Keep the references of `results`, and put each run's ideal learner in that run's place."""
    rows = results.dropna(subset="reference_for").to_dict("records")
    for experiment in study.plan.analyses:
        about = {"experiment": experiment, "flag": ""}
        rows += [row | about for row in _rows(study, experiment, summaries)]
    return as_results(rows, study.plan)


def _rows(study: Study, experiment: str, summaries: Summaries) -> Iterator[ResultRow]:
    by_run = {}
    for table in study.reference_scores(experiment):
        if table.subject.name != IDEAL or not table.exists():
            continue
        member, evaluation, scores = table.member, table.evaluation, summaries.scores(table)
        parts = [part for _, part in grouped(scores, *evaluation.analysis.conditions)]
        if not (answered := list(filter(_has_answers, parts))):
            continue
        rows = summaries.of_subject(table)
        if len(answered) < len(parts):
            scores = pd.concat(answered)
            rows = list(evaluation.analysis.summarise(scores, evaluation.task))
        by_run[member.name] = scores
        for row in rows:
            if row["n"] and row["metric"] not in DIAGNOSTICS:
                yield row | member.swept | {"predictor": member.name}

    # Such as Mix. A sampled ideal learner takes fewer contexts than an exact one.
    analysis = study.plan.analyses[experiment]
    if by_run and isinstance(analysis, CombinesRuns) and any(analysis.made_predictors().values()):
        contexts = min(scores["context"].nunique() for scores in by_run.values())
        shared = {run: scores[scores["context"] < contexts] for run, scores in by_run.items()}
        yield from analysis.combine(shared)


def _has_answers(scores: pd.DataFrame) -> bool:
    """Return whether an ideal learner has answered nearly all of these contexts.

    Bayes' rule has no answer to a context that no training task fits, and a sampler that fails its
    checks has none to trust. Scoring either as wrong would pass for a finding.
    """
    failures = [scores[column] for column in ("sampler_failed", UNANSWERED) if column in scores]
    if "answer" in scores:
        failures.append(scores["answer"].isna())
    return not any(failed.fillna(0).mean() > FAILED_SHARE for failed in failures)
