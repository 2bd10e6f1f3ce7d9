"""From stored scores to the rows of results.csv."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from icl_lab.analyses.base import Row
from icl_lab.analyses.kinds import CONDITIONS
from icl_lab.errors import InputError
from icl_lab.statistics.intervals import Estimate, across_seeds, bounds_of
from icl_lab.store import files
from icl_lab.studies.plan import Plan
from icl_lab.studies.study import Study


def measure(study: Study) -> pd.DataFrame:
    """A row for each measurement that the folder has scores for."""
    rows = [row for experiment in study.plan.analyses for row in _rows(study, experiment)]
    conditions = [name for name in CONDITIONS if any(name in row for row in rows)]
    columns = ["experiment", "predictor", "seed", *study.plan.swept_keys, *conditions, "metric"]
    columns += [*Estimate._fields, "run", "scores"]
    # As objects, so that whole numbers stay whole beside the gaps.
    table = pd.DataFrame([[row.get(key) for key in columns] for row in rows], None, columns, object)
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})


def _rows(study: Study, experiment: str) -> Iterator[Row]:
    analysis = study.plan.analyses[experiment]
    by_seed: dict[int, dict[str, pd.DataFrame]] = defaultdict(dict)
    members = {}
    for member in study.plan.tested_by(experiment):
        stored, seed = study.scores(experiment, member), member.config.seed
        if not stored.path.exists():
            continue
        scores = by_seed[seed][member.name] = files.read_table(stored.path)
        source = members[member.name, seed] = {
            **member.swept,
            "run": stored.run.folder.path.relative_to(study.folder.path).as_posix(),
            "scores": stored.path.relative_to(study.folder.path).as_posix(),
        }
        for row in analysis.summarise(scores):
            yield {"experiment": experiment, "predictor": member.name, "seed": seed} | source | row
    for seed, of_seed in by_seed.items():
        for row in analysis.compare(of_seed):
            source = members.get((row["predictor"], seed), {})
            yield {"experiment": experiment, "seed": seed} | source | row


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


def pool_seeds(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each measurement over all its seeds, which `seeds` then lists."""
    apart = ["seed", *Estimate._fields, "run", "scores"]
    keys = [column for column in results.columns if column not in apart]
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in results.to_dict("records"):
        # One seed's head 3 has nothing to do with another's, so heads are never averaged.
        is_of_one_seed = row.get("head") is not None
        groups[*(row[key] for key in keys), row["seed"] if is_of_one_seed else None].append(row)
    pooled = []
    for (*values, _), rows in groups.items():
        estimates = [Estimate(*(row[field] for field in Estimate._fields)) for row in rows]
        estimate = across_seeds(estimates, bounds_of(rows[0]["metric"]))
        pooled.append([*values, *estimate, tuple(row["seed"] for row in rows)])
    table = pd.DataFrame(pooled, None, [*keys, *Estimate._fields, "seeds"], object)
    return table.astype({"value": float, "ci_low": float, "ci_high": float, "n": int})
