"""From stored scores to the rows of results.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from icl_lab.analyses.capabilities import ReadsTraining, joint_metrics, made_predictors
from icl_lab.analyses.rows import ResultRow
from icl_lab.analyses.steps_to_goal import NEVER_MET, SOME_NEVER_MET
from icl_lab.errors import InputError
from icl_lab.runs.config import Sizes
from icl_lab.statistics.intervals import (
    Estimate,
    across_seeds,
    averaged,
    independent_groups,
    prediction_interval,
)
from icl_lab.studies.plan import Plan
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.study import Study
from icl_lab.studies.summaries import Summaries
from icl_lab.studies.tested_data import TESTED_ON

NEVER_LEARNED = "never learned its training tasks"
SOME_NEVER_LEARNED = "has seeds that never learned their training tasks"  # of a mean over seeds
OF_SOME_SEEDS = {NEVER_LEARNED: SOME_NEVER_LEARNED, NEVER_MET: SOME_NEVER_MET}
RUN_RANGE = ("run_low", "run_high")  # where one more run would fall, of results pooled over seeds
# Columns that results.csv does without. `label` tells apart references that share a name,
# `declared` holds the whole `Metric`, and `origins` the first ancestors of a row's models.
WORKING_COLUMNS = ["sample", "label", "declared", "origins"]
FIXED_COLUMNS = ["experiment", "predictor", "reference_for", "seed", "against", "metric", "flag"]
FIXED_COLUMNS += [*Estimate._fields, "run", "scores", "seeds", "profile", *WORKING_COLUMNS]
FIXED_COLUMNS += [*Sizes._fields, *RUN_RANGE, TESTED_ON]


def measure(study: Study, summaries: Summaries | None = None) -> pd.DataFrame:
    """Return a row for each measurement that the folder has scores for. `summaries` holds what an
    earlier call has worked out."""
    plan, rows, summaries = study.plan, list[ResultRow](), summaries or Summaries()
    unlearned = {(m.name, m.config.seed) for m in plan.members if study.run(m).shortfall()}
    origins = {(m.name, m.config.seed): m.config.origin for m in plan.members}
    for experiment, analysis in plan.analyses.items():
        if isinstance(analysis, ReadsTraining):
            rows += _training_rows(study, experiment, analysis)
            continue
        joint, made = joint_metrics(analysis), made_predictors(analysis)
        for row in _model_rows(study, experiment, summaries):
            runs = joint.get(row["metric"]) or made.get(row["predictor"]) or (row["predictor"],)
            models = {(run, row["seed"]) for run in runs}
            flag = NEVER_LEARNED if models & unlearned else row.get("flag", "")
            behind = frozenset(origins[model] for model in models & origins.keys())
            about = {"flag": flag, "origins": behind}
            rows.append({"experiment": experiment} | row | about)
        for row in _reference_rows(study, experiment, summaries):
            model = analysis.models.get(row["predictor"])
            about = {"flag": NEVER_LEARNED} if model and not model.has_learned else {}
            rows.append({"experiment": experiment} | row | about)
        summaries.free_memory()
    return as_results(rows, plan)


def as_results(rows: list[ResultRow], plan: Plan) -> pd.DataFrame:
    """Lay rows out in the columns of results.csv, followed by the working ones."""
    conditions = [name for name in plan.conditions if any(name in row for row in rows)]
    columns = ["experiment", "predictor", "reference_for", "seed", *plan.swept_keys, *conditions]
    columns += ["metric", *Estimate._fields, "flag", "run", "scores", *WORKING_COLUMNS]
    # As objects, so that whole numbers stay whole beside the gaps.
    table = pd.DataFrame({key: _objects([row.get(key) for row in rows]) for key in columns})
    if plan.tested:
        tested_on = {experiment: plan.tested_on(experiment) for experiment in plan.analyses}
        table.insert(1, TESTED_ON, _objects([tested_on[row["experiment"]] for row in rows]))
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})


def _objects(values: list[Any]) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)


def _model_rows(study: Study, experiment: str, summaries: Summaries) -> Iterator[ResultRow]:
    references = defaultdict(list)
    for reference in filter(ScoreTable.exists, study.reference_scores(experiment)):
        references[reference.member.name].append(reference)
    by_seed, sources = defaultdict(list), {}
    for table in filter(ScoreTable.exists, study.model_scores(experiment)):
        member, seed = table.member, table.member.config.seed
        by_seed[seed].append(table)
        source = sources[member.name, seed] = {
            "predictor": member.name,
            "seed": seed,
            **member.swept,
            "run": _relative(study.run(member).folder.path, study),
            "scores": _relative(table.path, study),
        }
        distances = (
            row
            for reference in references[member.name]
            for row in summaries.against(table, reference)
        )
        rows = [*summaries.of_subject(table), *distances]
        yield from (source | row for row in sorted(rows, key=lambda row: row.get("step", 0)))
    for seed, tables in by_seed.items():
        for row in summaries.combined(tables):
            yield {"seed": seed} | sources.get((row["predictor"], seed), {}) | row


def _training_rows(study: Study, experiment: str, analysis: ReadsTraining) -> Iterator[ResultRow]:
    for member in study.plan.tested_by(experiment):
        run, config = study.run(member), member.config
        source = {"experiment": experiment, "predictor": member.name, "seed": config.seed}
        source |= {"run": _relative(run.folder.path, study), "origins": frozenset([config.origin])}
        yield from (source | member.swept | row for row in analysis.results_of(run))


def _reference_rows(study: Study, experiment: str, summaries: Summaries) -> Iterator[ResultRow]:
    """Yield the references' results, repeated for each run that they stand beside."""
    tables = [(table, table.path) for table in study.reference_scores(experiment)]
    namesakes = Counter(name for name, _ in {(table.subject.name, path) for table, path in tables})
    labels: dict[Path, str] = {}
    for table, path in tables:
        if path.exists():
            name, run = table.subject.name, table.member.name
            label = labels.setdefault(path, name if namesakes[name] == 1 else f"{name} of {run}")
            source = {"predictor": name, "label": label, "scores": _relative(path, study)}
            yield from (
                source | row | {"reference_for": run} for row in summaries.of_subject(table)
            )


def _relative(path: Path, study: Study) -> str:
    return path.relative_to(study.folder.path).as_posix()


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
    keys = dict.fromkeys(key for of_model in facts.values() for key in of_model)
    return results.assign(
        **{key: _objects([of_model.get(key) for of_model in of_rows]) for key in keys}
    )


def pool_seeds(results: pd.DataFrame) -> pd.DataFrame:
    """Pool each measurement over its seeds, which the column `seeds` then lists. Seeds that come
    from one parent count as one, and only the first of them is listed."""
    apart = ["seed", *Estimate._fields, "flag", "run", "scores", "sample", "origins"]
    keys = [column for column in results.columns if column not in apart]
    groups: dict[tuple[Any, ...], list[ResultRow]] = defaultdict(list)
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
        flag = OF_SOME_SEEDS.get(max(flags), max(flags)) if len(flags) > 1 else max(flags)
        one_run = prediction_interval(independent, rows[0]["declared"].bounds)
        pooled.append([*values, *estimate, *one_run, seeds, flag])
    table = pd.DataFrame(
        pooled, None, [*keys, *Estimate._fields, *RUN_RANGE, "seeds", "flag"], object
    )
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})
