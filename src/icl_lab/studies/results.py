"""From stored scores to the rows of results.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.rows import Row, grouped, mean_row, share_row
from icl_lab.core.metrics import UNANSWERED, Metric
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.runs.config import Sizes
from icl_lab.statistics.intervals import (
    Estimate,
    across_seeds,
    averaged,
    independent_groups,
    range_of_one_run,
)
from icl_lab.store import files
from icl_lab.studies.plan import Plan
from icl_lab.studies.study import Study

NEVER_LEARNED = "never learned its training tasks"
SOME_NEVER_LEARNED = "has seeds that never learned their training tasks"  # of a mean over seeds
SAMPLER_FAILED = "was sampled badly on over 5% of the contexts"
LEFT_UNANSWERED = "left some queries unanswered"
FAILED_SHARE = 0.05
RUN_RANGE = ("run_low", "run_high")  # where one more run would fall, of results pooled over seeds
UNANSWERED_SHARE = Metric.share("unanswered")
# Columns that results.csv does without. `label` tells apart references that share a name,
# `declared` holds the whole `Metric`, and `origins` the first ancestors of a row's models.
WORKING_COLUMNS = ["sample", "label", "declared", "origins"]
FIXED_COLUMNS = ["experiment", "predictor", "reference_for", "seed", "against", "metric", "flag"]
FIXED_COLUMNS += [*Estimate._fields, "run", "scores", "seeds", "profile", *WORKING_COLUMNS]
FIXED_COLUMNS += [*Sizes._fields, *RUN_RANGE]


def measure(study: Study) -> pd.DataFrame:
    """A row for each measurement that the folder has scores for."""
    plan, rows = study.plan, list[Row]()
    unlearned = {(m.name, m.config.seed) for m in plan.members if study.run(m).shortfall()}
    origins = {(m.name, m.config.seed): m.config.origin for m in plan.members}
    for experiment, analysis in plan.analyses.items():
        tables = Tables(study)
        for row in _model_rows(study, experiment, tables):
            runs = analysis.runs_behind(row["predictor"], row["metric"])
            models = {(run, row["seed"]) for run in runs}
            flag = NEVER_LEARNED if models & unlearned else row.get("flag", "")
            behind = frozenset(origins[model] for model in models & origins.keys())
            about = {"flag": flag, "origins": behind}
            rows.append({"experiment": experiment} | row | about)
        rows += [{"experiment": experiment} | r for r in _reference_rows(study, experiment, tables)]
    return as_results(rows, plan)


def as_results(rows: list[Row], plan: Plan) -> pd.DataFrame:
    """Lay rows out in the columns of results.csv, followed by the working ones."""
    conditions = [name for name in plan.conditions if any(name in row for row in rows)]
    columns = ["experiment", "predictor", "reference_for", "seed", *plan.swept_keys, *conditions]
    columns += ["metric", *Estimate._fields, "flag", "run", "scores", *WORKING_COLUMNS]
    # As objects, so that whole numbers stay whole beside the gaps.
    table = pd.DataFrame({key: _objects([row.get(key) for row in rows]) for key in columns})
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})


def _objects(values: list[Any]) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)


class Tables(dict[Path, pd.DataFrame]):
    """Stored scores, each read once and indexed by context."""

    def __init__(self, study: Study) -> None:
        self.root = study.folder.path

    def __missing__(self, path: Path) -> pd.DataFrame:
        table = files.read_table(path)
        self[path] = table.set_axis(table["context"].to_numpy()) if "context" in table else table
        return self[path]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _model_rows(study: Study, experiment: str, tables: Tables) -> Iterator[Row]:
    references = defaultdict(list)
    for member, stored in study.reference_scores(experiment):
        references[member.name].append((stored.reference.name, stored.path))
    # By seed and snapshot, and then by run.
    comparable: dict[tuple[int, int | None], dict[str, pd.DataFrame]] = defaultdict(dict)
    sources = {}
    for member in study.plan.tested_by(experiment):
        path, seed = study.scores(experiment, member).path, member.config.seed
        if not path.exists():
            continue
        source = sources[member.name, seed] = {
            "predictor": member.name,
            "seed": seed,
            **member.swept,
            "run": tables.relative(study.run(member).folder.path),
            "scores": tables.relative(path),
        }
        analysis, task = study.plan.analysis_for(experiment, member), member.config.data
        parts = grouped(tables[path], "step") if analysis.tested_steps else [({}, tables[path])]
        for snapshot, scores in parts:
            comparable[seed, snapshot.get("step")][member.name] = scores
            rows = _with_unanswered(analysis, scores, analysis.summarise(scores, task))
            yield from (source | snapshot | row for row in rows)
            for name, theirs in references[member.name]:
                if not theirs.exists():
                    continue
                distances = analysis.against(scores, tables[theirs], task)
                for row in _without_failed_samples(analysis, tables[theirs], distances):
                    yield source | snapshot | row | {"against": name}
    for (seed, step), by_run in comparable.items():
        where = {"seed": seed} if step is None else {"seed": seed, "step": step}
        for row in study.plan.analyses[experiment].compare(by_run):
            yield where | sources.get((row["predictor"], seed), {}) | row


def _reference_rows(study: Study, experiment: str, tables: Tables) -> Iterator[Row]:
    """Repeated for each run that a reference stands beside."""
    found = [(m.name, one, one.path) for m, one in study.reference_scores(experiment)]
    namesakes = Counter(name for name, _ in {(one.reference.name, path) for _, one, path in found})
    summaries: dict[Path, list[Row]] = {}
    for run, stored, path in found:
        if not path.exists():
            continue
        if path not in summaries:
            name = stored.reference.name
            label = name if namesakes[name] == 1 else f"{name} of {run}"
            source = {"predictor": name, "label": label, "scores": tables.relative(path)}
            scores = tables[path]
            if stored.reference.is_external and "answer" in scores:  # of one query a context
                scores = scores.assign(**{UNANSWERED: scores["answer"].isna().astype(float)})
            rows = _with_diagnostics(stored.analysis, scores, stored.config.data)
            rows = _with_unanswered(stored.analysis, scores, rows)
            summaries[path] = [source | row for row in rows]
        yield from (row | {"reference_for": run} for row in summaries[path])


def _with_unanswered(
    analysis: Analysis, scores: pd.DataFrame, rows: Iterator[Row]
) -> Iterator[Row]:
    """Where queries went unanswered, their share is a result, and flags the others."""
    parts = grouped(scores, *analysis.conditions) if UNANSWERED in scores else ()
    gaps = [(where, part[UNANSWERED].fillna(0)) for where, part in parts if part[UNANSWERED].any()]
    for row in rows:
        has_gaps = any(_is_under(row, where) for where, _ in gaps)
        yield row | {"flag": LEFT_UNANSWERED} if has_gaps and not row.get("flag") else row
    for where, shares in gaps:
        yield mean_row(UNANSWERED_SHARE, shares, flag="", **where)


def _with_diagnostics(analysis: Analysis, scores: pd.DataFrame, task: Task) -> Iterator[Row]:
    """A reference's results and, if it is sampled, how often its sampler failed its checks."""
    is_sampled = "sampler_failed" in scores
    for where, part in grouped(scores, *analysis.conditions) if is_sampled else [({}, scores)]:
        rows = (row | {"flag": ""} for row in analysis.summarise(part, task))
        yield from _without_failed_samples(analysis, part, rows)
        for metric in ("sampler_failed", "sampler_assumed_noise") if is_sampled else ():
            if len(sampled := part[metric].dropna()):  # some families' answers are exact
                yield share_row(metric, sampled, flag="", **where)


def _without_failed_samples(
    analysis: Analysis, reference: pd.DataFrame, rows: Iterator[Row]
) -> Iterator[Row]:
    """Leave a row without a number where it rests on a `reference` whose sampler often failed."""
    parts = grouped(reference, *analysis.conditions) if "sampler_failed" in reference else ()
    failed = [where for where, part in parts if part["sampler_failed"].mean() > FAILED_SHARE]
    for row in rows:
        if any(_is_under(row, where) for where in failed):
            row = row | Estimate.undefined(row["n"])._asdict() | {"flag": SAMPLER_FAILED}
            if "sample" in row:
                row["sample"] = row["sample"] * np.nan
        yield row


def _is_under(row: Row, conditions: Row) -> bool:
    """Whether a result takes in scores that were made under these conditions."""
    return all(row.get(key, value) == value for key, value in conditions.items())


def with_paper_cells(results: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """Add `paper_cell`, and repeat a row that answers two cells."""
    answered: dict[Any, list[str]] = defaultdict(list)
    for name, table in plan.tables.items():
        for cell in table.cells():
            picked = cell.pick(results)
            if picked["seed"].duplicated().any():
                raise InputError(
                    f"tables.{name}: several results fit row {cell.row}, column {cell.column}. "
                    "Narrow its `where` and run again; the runs and scores are kept"
                )
            for index in picked.index if cell.id in plan.published else ():
                answered[index].append(cell.id)
    results = results.copy()
    cells = pd.Series([answered.get(index, [""]) for index in results.index], dtype=object)
    results.insert(results.columns.get_loc("n") + 1, "paper_cell", cells)
    return results.explode("paper_cell", ignore_index=True)


def with_model_columns(results: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Add each model's sizes, and the values that `best_over` chose for it."""
    facts = {
        (member.name, member.config.seed): study.run(member).sizes()._asdict() | member.candidate
        for member in study.plan.members
    }
    of_rows = [
        facts.get(key, {}) for key in zip(results["predictor"], results["seed"], strict=True)
    ]
    keys = dict.fromkeys(key for one in facts.values() for key in one)
    return results.assign(**{key: _objects([one.get(key) for one in of_rows]) for key in keys})


def pool_seeds(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each measurement over all its seeds, which `seeds` then lists. Seeds that come
    from one parent count as one, and only the first of them is listed."""
    apart = ["seed", *Estimate._fields, "flag", "run", "scores", "sample", "origins"]
    keys = [column for column in results.columns if column not in apart]
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in results.to_dict("records"):
        # One seed's head 3 has nothing to do with another's, so heads are never averaged.
        is_of_one_seed = row.get("head") is not None
        groups[*(row[key] for key in keys), row["seed"] if is_of_one_seed else None].append(row)
    pooled = []
    for (*values, _), rows in groups.items():
        estimates = [Estimate(*(row[field] for field in Estimate._fields)) for row in rows]
        related = independent_groups([row.get("origins") or frozenset() for row in rows])
        independent = [averaged([estimates[index] for index in group]) for group in related]
        estimate = across_seeds(independent, rows[0]["declared"].bounds)
        seeds = tuple(seed for first, *_ in related if (seed := rows[first]["seed"]) is not None)
        flags = {row.get("flag", "") for row in rows}
        flag = SOME_NEVER_LEARNED if NEVER_LEARNED in flags and len(flags) > 1 else max(flags)
        one_run = range_of_one_run(independent, rows[0]["declared"].bounds)
        pooled.append([*values, *estimate, *one_run, seeds, flag])
    table = pd.DataFrame(
        pooled, None, [*keys, *Estimate._fields, *RUN_RANGE, "seeds", "flag"], object
    )
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})
