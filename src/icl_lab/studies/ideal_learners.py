"""A study's results as they would be if every model were its ideal learner: the Bayes predictor of
its training distribution, which is what perfect training would give."""

from collections.abc import Iterator

import pandas as pd

from icl_lab.analyses.rows import Row, grouped
from icl_lab.core.metrics import UNANSWERED
from icl_lab.core.suites import IDEAL
from icl_lab.studies.results import FAILED_SHARE, Tables, as_results
from icl_lab.studies.study import Study


def with_ideal_learners(study: Study, results: pd.DataFrame) -> pd.DataFrame:
    """Keep the references of `results`, and put each run's ideal learner in that run's place."""
    rows = results.dropna(subset="reference_for").to_dict("records")
    for experiment in study.plan.analyses:
        rows += [{"experiment": experiment, "flag": ""} | r for r in _rows(study, experiment)]
    return as_results(rows, study.plan)


def _rows(study: Study, experiment: str) -> Iterator[Row]:
    tables, by_run = Tables(study), {}
    for member, stored in study.reference_scores(experiment):
        if stored.reference.name != IDEAL or not stored.path.exists():
            continue
        scores = tables[stored.path]
        parts = grouped(scores, *stored.analysis.conditions)
        answered = [part for _, part in parts if _has_answers(part)]
        if not answered:
            continue
        by_run[member.name] = pd.concat(answered)
        for row in stored.analysis.summarise(by_run[member.name], member.config.data):
            if row["n"]:
                yield row | member.swept | {"predictor": member.name}

    # Such as Mix. A sampled ideal learner takes fewer contexts than an exact one.
    if any((analysis := study.plan.analyses[experiment]).made_predictors().values()) and by_run:
        contexts = min(scores["context"].nunique() for scores in by_run.values())
        shared = {run: scores[scores["context"] < contexts] for run, scores in by_run.items()}
        yield from analysis.compare(shared)


def _has_answers(scores: pd.DataFrame) -> bool:
    """Bayes' rule has no answer to a context that no training task fits, and a sampler that fails
    its checks has none to trust. Scoring either as wrong would pass for a finding."""
    failures = [scores[column] for column in ("sampler_failed", UNANSWERED) if column in scores]
    if "answer" in scores:
        failures.append(scores["answer"].isna())
    return not any(failed.fillna(0).mean() > FAILED_SHARE for failed in failures)
