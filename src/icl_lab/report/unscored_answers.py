"""Cautions on predictors, such as language models, whose answers could not all be scored."""

from collections.abc import Iterator

from icl_lab.report.findings import DAGGER, Findings
from icl_lab.studies.subjects import External
from icl_lab.studies.summaries import UNANSWERED_SHARE

SPELLED = {"kl": "KL divergence"}


def unscored_answer_cautions(findings: Findings) -> Iterator[str]:
    """Yield a caution for each outside predictor that left queries unanswered, or whose main metric
    is undefined."""
    for experiment in findings.study.plan.analyses:
        references = (table.subject for table in findings.study.reference_scores(experiment))
        outside = {reference.name for reference in references if isinstance(reference, External)}
        results = findings.references(experiment)
        for name, rows in results[results["predictor"].isin(outside)].groupby("predictor"):
            unanswered = rows["value"][rows["declared"] == UNANSWERED_SHARE]
            metric = rows["metric"].iloc[0]  # the main one
            if len(unanswered):
                yield (
                    f"In {experiment}, {name} left up to {100 * unanswered.max():.3g}% of a test's "
                    f"queries unanswered ({DAGGER}). They count as wrong, or leave a score "
                    "undefined. A language model must start its reply with the answer alone."
                )
            elif rows["value"][rows["metric"] == metric].isna().any():
                yield (
                    f"In {experiment}, {name} has an undefined {SPELLED.get(metric, metric)}. That "
                    "needs a probability above 0 for every label, which many servers do not give."
                )
