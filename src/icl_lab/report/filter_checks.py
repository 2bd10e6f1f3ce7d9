"""Checking that each `where` and each display name of a study matches the results that it
should."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from icl_lab.errors import InputError, unknown
from icl_lab.report.findings import Findings
from icl_lab.report.text import plain
from icl_lab.studies.filters import Conditions, Wanted, as_list, column_of, no_match, value_matches
from icl_lab.studies.plan import Plan
from icl_lab.studies.tables import Cell


def refuse_ambiguous_cells(findings: Findings) -> None:
    """Raise InputError if several results match a table's cell. Seeds of one run are averaged, and
    count as one result. Different runs, or different seeds' heads, are not."""
    for name, table in findings.study.plan.tables.items():
        for cell in table.cells():
            if len(picked := cell.pick(findings.pooled)) > 1:
                runs = ", ".join(dict.fromkeys(picked["predictor"]))
                raise InputError(
                    f"tables.{name}: several results fit row {cell.row}, column {cell.column} "
                    f"({len(picked)}, of {runs}). Narrow its `where`, or make them seeds of one "
                    "run, and run again; the runs and scores are kept"
                )


def empty_line_causes(findings: Findings) -> Iterator[str]:
    """Yield the cause for each table that has a row or a column without any result."""
    plan = findings.study.plan
    if findings.missing or findings.missing_references:  # which the report already says
        return
    for name, table in plan.tables.items():
        # A paper's table keeps the cells of runs that a smaller profile leaves out.
        cells = [cell for cell in table.cells() if not plan.paper or _is_planned(plan, cell)]
        filled = [cell for cell in cells if len(cell.pick(findings.pooled))]
        rows, columns = {cell.row for cell in filled}, {cell.column for cell in filled}
        for cell in cells:
            if cell.row not in rows or cell.column not in columns:
                where = f"tables.{name}: nothing fits row {cell.row}, column {cell.column}"
                yield f"{where}: {_cause(findings.pooled, cell.conditions)}"
                break


def unmatched_values(findings: Findings) -> Iterator[str]:
    """Yield a warning for each value in a table's list, or in a claim, that no result has."""
    plan = findings.study.plan
    if plan.paper or findings.missing or findings.missing_references:
        return
    conditions: list[tuple[str, str, Wanted]] = [
        (f"tables.{name}", key, wanted)
        for name, table in plan.tables.items()
        for cell in table.cells()
        for key, wanted in cell.conditions
        if isinstance(wanted, list)
    ]
    for name, claim in plan.claims.items():
        for variant, (_, comparison) in product(claim.variants, claim.comparisons()):
            for side in claim.sides(comparison, variant):
                conditions += [(f"claims.{name}", key, wanted) for key, wanted in side.items()]
    for owner, key, wanted in conditions:
        values = column_of(findings.pooled, key).unique()
        for item in as_list(wanted):
            if not any(value_matches(value, item) for value in values):
                yield f"{owner}: {no_match(key, item, values)}"


def unused_names(findings: Findings) -> Iterator[str]:
    """Yield a warning for each display name of something that the study lacks."""
    plan, pooled = findings.study.plan, findings.pooled
    if not plan.names or plan.paper or findings.missing or findings.missing_references:
        return
    known = {member.name for member in plan.members}
    for key in {"predictor", "metric", *plan.conditions, *plan.swept_keys} & set(pooled.columns):
        known |= {key, key.rpartition(".")[2], *map(plain, pooled[key].dropna().unique())}
    for table in plan.tables.values():
        known |= {line.label or key for key, line in [*table.rows.items(), *table.columns.items()]}
    for member in plan.models:
        curves = findings.study.run(member).folder.metrics()
        known |= {"step", *curves.get("on", ()), *curves.get("metric", ())}
    for name in plan.names:
        if name not in known and name.replace(" ", "_") not in known:
            yield f"names: {unknown('name', name, sorted(known))}"


def _is_planned(plan: Plan, cell: Cell) -> bool:
    """Return whether the plan has a test whose results `cell` could match."""
    unswept = dict.fromkeys(key for key, _ in cell.conditions if "." in key)
    return any(
        cell.accepts(unswept | {"experiment": experiment, "predictor": member.name, **member.swept})
        for experiment, member in plan.tests()
    )


def _cause(results: pd.DataFrame, conditions: Conditions) -> str:
    """Name the first of the `conditions` that leaves no result."""
    for key, wanted in conditions:
        column = column_of(results, key)
        results = (
            results[[value_matches(value, wanted) for value in column]] if len(column) else results
        )
        if results.empty:
            return str(no_match(key, wanted, column))
    return "only references fit, and they are picked by their whole name as `predictor`"
