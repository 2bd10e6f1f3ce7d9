"""A study's results as data frames for analysis in Python, with its display names applied."""

from collections.abc import Iterable

import pandas as pd

from icl_lab.report.findings import Findings
from icl_lab.runs.validation import validation_metrics
from icl_lab.statistics.intervals import Estimate
from icl_lab.studies.plan import Member
from icl_lab.studies.results import RUN_RANGE, with_model_columns

NEVER_RENAMED = ("experiment", "flag")  # as in the report


def summary_frame(findings: Findings) -> pd.DataFrame:
    """Return a row for each result, pooled over seeds as in the report. A reference has one row
    however many runs it stands beside."""
    pooled = findings.pooled
    runs = pooled.groupby(["experiment", "label"])["reference_for"]
    is_repeat = pooled["label"].notna() & (pooled["reference_for"] != runs.transform("first"))
    first_seeds = pd.Series([next(iter(seeds), None) for seeds in pooled["seeds"]], dtype=object)
    summary = with_model_columns(pooled.assign(seed=first_seeds), findings.study)
    is_of_one_seed = summary["head"].notna() if "head" in summary else False
    summary = summary.assign(
        predictor=pooled["label"].where(pooled["label"].notna(), pooled["predictor"]),
        reference_for=runs.transform(lambda names: ", ".join(names.unique())),
        seed=first_seeds.where(pd.Series(is_of_one_seed, pooled.index)).astype("Int64"),
        seeds=pooled["seeds"].map(len).astype(int),
    )
    summary = summary[~is_repeat].drop(columns=["label", "declared", "published", *RUN_RANGE])
    return _for_users(summary, findings)


def curves_frame(findings: Findings) -> pd.DataFrame:
    """Return a row for each point on each model's validation curves."""
    plan = findings.study.plan
    columns = ["predictor", "seed", *plan.swept_keys, "step", "on", "metric", *Estimate._fields]
    rows = [row for member in plan.models for row in _validation_rows(findings, member)]
    curves = pd.DataFrame([list(map(row.get, columns)) for row in rows], None, columns, object)
    return _for_users(curves, findings)


def _validation_rows(findings: Findings, member: Member) -> Iterable[dict[str, object]]:
    """Return a model's own rows of metrics.csv, which has its references' too."""
    config, points = member.config, findings.study.run(member).folder.metrics()
    metrics = validation_metrics(config.data, config.train)
    about = {"predictor": member.name, "seed": config.seed, **member.swept}
    return (about | row for row in points.to_dict("records") if row["metric"] in metrics)


def _for_users(frame: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Apply the display names, and give each column of objects the dtype of its values."""

    def named(value: object) -> object:
        return findings.names.plain(value) if isinstance(value, str) else value

    def converted(column: pd.Series) -> pd.Series:
        if pd.api.types.infer_dtype(column) == "integer":
            return column.astype("Int64" if column.isna().any() else int)
        return (column if column.name in NEVER_RENAMED else column.map(named)).infer_objects()

    return pd.DataFrame({name: converted(frame[name]) for name in frame}).reset_index(drop=True)
