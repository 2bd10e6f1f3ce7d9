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
from icl_lab.statistics.intervals import Estimate, across_seeds
from icl_lab.store import files
from icl_lab.studies.plan import Plan
from icl_lab.studies.study import Study

NEVER_LEARNED = "never learned its training tasks"
SOME_NEVER_LEARNED = "has seeds that never learned their training tasks"  # of a mean over seeds
SAMPLER_FAILED = "was sampled badly on over 5% of the contexts"
LEFT_UNANSWERED = "left some queries unanswered"
FAILED_SHARE = 0.05
UNANSWERED_SHARE = Metric.share("unanswered")
# Columns that results.csv does without. `label` tells apart references that share a name, and
# `declared` holds the whole `Metric`.
WORKING_COLUMNS = ["sample", "label", "declared"]
FIXED_COLUMNS = ["experiment", "predictor", "reference_for", "seed", "against", "metric", "flag"]
FIXED_COLUMNS += [*Estimate._fields, "run", "scores", "seeds", "profile", *WORKING_COLUMNS]
FIXED_COLUMNS += Sizes._fields


def measure(study: Study) -> pd.DataFrame:
    """A row for each measurement that the folder has scores for."""
    plan, rows = study.plan, list[Row]()
    unlearned = {(m.name, m.config.seed) for m in plan.members if study.run(m).shortfall()}
    for experiment, analysis in plan.analyses.items():
        tables = _Tables(study)
        for row in _model_rows(study, experiment, tables):
            models = {(run, row["seed"]) for run in analysis.runs_behind(row["predictor"])}
            flag = NEVER_LEARNED if models & unlearned else row.get("flag", "")
            rows.append({"experiment": experiment} | row | {"flag": flag})
        rows += [{"experiment": experiment} | r for r in _reference_rows(study, experiment, tables)]
    conditions = [name for name in plan.conditions if any(name in row for row in rows)]
    columns = ["experiment", "predictor", "reference_for", "seed", *plan.swept_keys, *conditions]
    columns += ["metric", *Estimate._fields, "flag", "run", "scores", *WORKING_COLUMNS]
    # As objects, so that whole numbers stay whole beside the gaps.
    table = pd.DataFrame({key: _objects([row.get(key) for row in rows]) for key in columns})
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})


def _objects(values: list[Any]) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)


class _Tables(dict[Path, pd.DataFrame]):
    """Stored scores, each read once and indexed by context."""

    def __init__(self, study: Study) -> None:
        self.root = study.folder.path

    def __missing__(self, path: Path) -> pd.DataFrame:
        table = files.read_table(path)
        self[path] = table.set_axis(table["context"].to_numpy()) if "context" in table else table
        return self[path]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _model_rows(study: Study, experiment: str, tables: _Tables) -> Iterator[Row]:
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
                for row in (
                    analysis.against(scores, tables[theirs], task) if theirs.exists() else ()
                ):
                    yield source | snapshot | row | {"against": name}
    for (seed, step), by_run in comparable.items():
        where = {"seed": seed} if step is None else {"seed": seed, "step": step}
        for row in study.plan.analyses[experiment].compare(by_run):
            yield where | sources.get((row["predictor"], seed), {}) | row


def _reference_rows(study: Study, experiment: str, tables: _Tables) -> Iterator[Row]:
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
        has_gaps = any(all(row.get(key, v) == v for key, v in where.items()) for where, _ in gaps)
        yield row | {"flag": LEFT_UNANSWERED} if has_gaps and not row.get("flag") else row
    for where, shares in gaps:
        yield mean_row(UNANSWERED_SHARE, shares, flag="", **where)


def _with_diagnostics(analysis: Analysis, scores: pd.DataFrame, task: Task) -> Iterator[Row]:
    if "sampler_failed" not in scores:
        yield from (row | {"flag": ""} for row in analysis.summarise(scores, task))
        return
    for where, part in grouped(scores, *analysis.conditions):
        flag = SAMPLER_FAILED if part["sampler_failed"].mean() > FAILED_SHARE else ""
        yield from (row | {"flag": flag} for row in analysis.summarise(part, task))
        for metric in ("sampler_failed", "sampler_assumed_noise"):
            if len(sampled := part[metric].dropna()):  # some families' answers are exact
                yield share_row(metric, sampled, flag="", **where)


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
    """A row for each measurement over all its seeds, which `seeds` then lists."""
    apart = ["seed", *Estimate._fields, "flag", "run", "scores", "sample"]
    keys = [column for column in results.columns if column not in apart]
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in results.to_dict("records"):
        # One seed's head 3 has nothing to do with another's, so heads are never averaged.
        is_of_one_seed = row.get("head") is not None
        groups[*(row[key] for key in keys), row["seed"] if is_of_one_seed else None].append(row)
    pooled = []
    for (*values, _), rows in groups.items():
        estimates = [Estimate(*(row[field] for field in Estimate._fields)) for row in rows]
        estimate = across_seeds(estimates, rows[0]["declared"].bounds)
        seeds = tuple(row["seed"] for row in rows if row["seed"] is not None)
        flags = {row.get("flag", "") for row in rows}
        flag = SOME_NEVER_LEARNED if NEVER_LEARNED in flags and len(flags) > 1 else max(flags)
        pooled.append([*values, *estimate, seeds, flag])
    table = pd.DataFrame(pooled, None, [*keys, *Estimate._fields, "seeds", "flag"], object)
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})
