"""Results laid out as tables, ready for both HTML and LaTeX."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from icl_lab.analyses.charts import with_references
from icl_lab.analyses.steps_to_goal import NEVER_MET, SOME_NEVER_MET, UNFINISHED
from icl_lab.core.metrics import Metric
from icl_lab.report import text
from icl_lab.report.findings import DAGGER, Findings
from icl_lab.report.gaps import LARGE, Gap, papers_warning
from icl_lab.report.main_results import cases, main_results
from icl_lab.studies.results import NEVER_LEARNED, RUN_RANGE, SOME_NEVER_LEARNED
from icl_lab.studies.summaries import LEFT_UNANSWERED, SAMPLER_FAILED
from icl_lab.studies.tables import Cell, Table

PAPERS_MARK = "‡"
WARNINGS = {
    "": "",
    NEVER_LEARNED: f"This model {NEVER_LEARNED}, so its test score says nothing.",
    SOME_NEVER_LEARNED: f"This run {SOME_NEVER_LEARNED}, and they count in its mean.",
    SAMPLER_FAILED: f"The reference {SAMPLER_FAILED}, so no number is given.",
    LEFT_UNANSWERED: f"This predictor {LEFT_UNANSWERED}, which count as wrong.",
    NEVER_MET: f"This run {NEVER_MET} in all its steps.",
    SOME_NEVER_MET: f"This run {SOME_NEVER_MET}. A mean of the others would flatter it.",
    UNFINISHED: f"A seed of this run {UNFINISHED}.",
}
MAX_COLUMNS = 8  # of a main table. With more, each numeric condition keeps only its largest value


@dataclass(frozen=True)
class Entry:
    """The text in one cell of a table."""

    value: str = ""
    interval: str = ""
    published: str = ""  # with the gap to it
    note: str = ""
    warning: str = ""  # on the measured value
    papers_warning: str = ""

    @property
    def marks(self) -> tuple[str, str]:
        return DAGGER * bool(self.warning), PAPERS_MARK * bool(self.papers_warning)


TableRow = tuple[list[str], list[Entry]]  # a row's labels and its cells


@dataclass(frozen=True)
class ReportTable:
    """A table of results, with the models' rows and then the references'."""

    name: str
    title: str
    about: str
    basis: str  # the unit, and what the intervals rest on
    headings: list[str]  # of the rows' labels
    columns: list[str]
    rows: list[TableRow]
    references: list[TableRow] = field(default_factory=list)  # under a rule

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entries in self.rows + self.references for entry in entries]

    @property
    def footnotes(self) -> list[str]:
        return sorted({f"{DAGGER} {entry.warning}" for entry in self.entries if entry.warning})

    @property
    def papers_footnotes(self) -> list[str]:
        warnings = {entry.papers_warning for entry in self.entries} - {""}
        return [f"{PAPERS_MARK} {warning}" for warning in sorted(warnings)]


class _SampleSizes(NamedTuple):
    """The largest numbers of contexts and of seeds behind any result in a table."""

    contexts: int
    seeds: int

    @classmethod
    def of(cls, results: pd.DataFrame) -> "_SampleSizes":
        return cls(max(results["n"], default=0), max(map(len, results["seeds"]), default=0))


def _entry(result: Any, most: _SampleSizes) -> Entry:
    """Format a result, with a note if it has fewer contexts or seeds than the `most` in its
    table."""
    metric, warning = result["declared"], WARNINGS[result["flag"]]
    if pd.isna(result["value"]):
        return Entry(text.in_place_of_a_number(result["flag"]), warning=warning)
    value, low, high = (text.number(result[key], metric) for key in ("value", "ci_low", "ci_high"))
    notes = [f"n = {result['n']:,}"] if result["n"] < most.contexts else []
    if 0 < len(result["seeds"]) < most.seeds:
        notes.append(text.count([len(result["seeds"])], "seed"))
    interval = "no interval" if pd.isna(result["ci_low"]) else f"{low} to {high}"
    return Entry(value, interval, note=", ".join(notes), warning=warning)


def _row(labels: Sequence[str], entries: Sequence[Entry]) -> TableRow:
    """Make a row. A note that all its numbers share is moved to its first label."""
    notes = {entry.note for entry in entries if entry.interval}
    if len(notes) != 1 or not (note := notes.pop()):
        return list(labels), list(entries)
    return [f"{labels[0]} ({note})", *labels[1:]], [replace(entry, note="") for entry in entries]


def _basis(results: pd.DataFrame, with_unit: bool = True) -> str:
    """Describe the unit of `results`, and the contexts and seeds behind their intervals."""
    if results.empty:
        return ""
    units = " and ".join(dict.fromkeys(metric.label for metric in results["declared"]))
    contexts = text.count([results["n"].max()], "context")
    seeds = max(map(len, results["seeds"]))
    if all(metric.is_per_seed for metric in results["declared"]):
        return (
            f"{f'Mean {units}' if with_unit else 'Means'} of {text.count([seeds], 'seed')}. "
            "An interval covers the gap between validations"
            + ", and the seeds at 95%"
            * (seeds > 1)
        )
    basis = f"95% intervals over {contexts}" + f" and {text.count([seeds], 'seed')}" * (seeds > 1)
    return f"{f'Mean {units}' if with_unit else 'Means'}, with {basis}" + "; 1 seed" * (seeds == 1)


def study_tables(findings: Findings) -> Iterator[ReportTable]:
    """Yield the tables that the study file lays out, without the rows and columns that it has no
    runs for."""
    for name, table in findings.study.plan.tables.items():
        if laid_out := _study_table(findings, name, table):
            yield laid_out


def _study_table(findings: Findings, name: str, table: Table) -> ReportTable | None:
    plan, picks = findings.study.plan, [(c, c.pick(findings.pooled)) for c in table.cells()]
    shown = pd.concat([picked for _, picked in picks])
    most, entries, results = _SampleSizes.of(shown), {}, {}
    for cell, picked in picks:
        if len(picked):
            result = results[cell.row, cell.column] = picked.iloc[0]
            entry = replace(_entry(result, most), papers_warning=papers_warning(plan, cell.id))
            if cell.id in plan.published and entry.interval:
                value, metric = plan.published[cell.id], result["declared"]
                gap = text.number(result["value"] - value, metric, "+")
                entry = replace(entry, published=f"{text.as_published(value, metric)} ({gap})")
            entries[cell.row, cell.column] = entry
        elif reason := _why_missing(findings, cell):
            entries[cell.row, cell.column] = Entry(reason)
    if not entries:
        return None
    filled = {row for row, _ in entries}
    labels = {key: line.label or key for key, line in table.rows.items() if key in filled}
    columns = [key for key in table.columns if any(key == column for _, column in entries)]
    return ReportTable(
        name,
        table.title or name,
        table.about,
        _basis(shown),
        [""],
        [table.columns[key].label or key for key in columns],
        [
            _row([label], [entries.get((row, key), Entry()) for key in columns])
            for row, label in labels.items()
        ],
        [
            _row(
                [label],
                [_entry(by_column[key], most) if key in by_column else Entry() for key in columns],
            )
            for label, by_column in _reference_rows(findings, results, labels)
        ],
    )


def _reference_rows(
    findings: Findings, results: dict[tuple[str, str], Any], labels: dict[str, str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each reference's label with its results by column. Rows of the table that have the very
    same results of a reference share one row of it, whose label names them unless that is all of
    them."""
    beside: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    in_table = set(map(_identity, results.values()))
    for (row, column), result in results.items():
        for _, reference in findings.beside(result).iterrows():
            if _identity(reference) not in in_table:
                beside[text.predictor(reference)][row].setdefault(column, reference)
    everyone = {row for by_row in beside.values() for row in by_row}
    for name, by_row in beside.items():
        groups: list[tuple[list[str], dict[str, Any]]] = []
        for row, own in by_row.items():
            for rows, shared in groups:
                if all(
                    _identity(shared[key]) == _identity(own[key]) for key in shared.keys() & own
                ):
                    rows.append(row)
                    shared |= own
                    break
            else:
                groups.append(([row], own))
        for rows, shared in groups:
            others = [labels[row] for row in everyone - set(rows)]
            whose = _in_short([labels[row] for row in rows], others)
            yield (f"{name} for {whose}" if others else name), shared


def _identity(result: Any) -> str:
    """Return a key that is the same for the copies of a reference's result, of which each run has
    one."""
    return str(result.drop(["reference_for", "published"]).tolist())


def _in_short(labels: list[str], others: list[str]) -> str:
    """Name several rows by the common start of their `labels` up to a colon, if none of the
    `others` starts so, and else by all their labels."""
    start = os.path.commonprefix(labels).rpartition(":")[0]  # noqa: RUF071
    is_telling = len(labels) > 1 and start and not any(other.startswith(start) for other in others)
    return start if is_telling else " / ".join(labels)


def _why_missing(findings: Findings, cell: Cell) -> str:
    for experiment, member, reason in findings.missing:
        if cell.accepts({"experiment": experiment, "predictor": member.name, **member.swept}):
            return reason
    return ""


def main_table(findings: Findings, experiment: str) -> ReportTable | None:
    """Lay out an experiment's main metric as a paper would: predictors down, and conditions across.
    Return None if it has no columns, or too many."""
    columns = [
        (dict(zip(keys, values, strict=False)), matched)
        for keys, part in main_results(findings, experiment)
        for values, matched in (part.groupby(keys, sort=False) if keys else [((), part)])
    ]
    if len(columns) > MAX_COLUMNS:
        columns = [(case.conditions, case.results) for case in cases(findings, experiment)]
    if not 0 < len(columns) <= 2 * MAX_COLUMNS:
        return None
    shown = pd.concat([part for _, part in columns])
    most, has_one_metric = _SampleSizes.of(shown), shown["metric"].nunique() == 1
    models: dict[str, dict[int, Entry]] = defaultdict(dict)
    references: dict[str, dict[int, Entry]] = defaultdict(dict)
    for place, (_, part) in enumerate(columns):
        for _, result in part.iterrows():
            models[text.predictor(result)][place] = _entry(result, most)
            for _, matched in findings.beside(result).iterrows():
                matched["predictor"] = matched["label"]
                references[text.predictor(matched)].setdefault(place, _entry(matched, most))
    same = {k: v for k, v in columns[0][0].items() if all(c.get(k) == v for c, _ in columns)}
    headings = []
    for conditions, part in columns:
        own = text.conditions({k: v for k, v in conditions.items() if k not in same})
        unit = "" if has_one_metric and own else part["declared"].iloc[0].label
        headings.append(", ".join(filter(None, [own, unit])))
    rows, reference_rows = (
        [
            _row([name], [entries.get(place, Entry()) for place in range(len(columns))])
            for name, entries in group.items()
        ]
        for group in (models, references)
    )
    title = findings.study.plan.analyses[experiment].title or experiment
    basis = "; ".join(filter(None, [_basis(shown), text.conditions(same)]))
    return ReportTable(f"{experiment}-main", title, "", basis, [""], headings, rows, reference_rows)


def experiment_tables(findings: Findings, experiment: str) -> Iterator[ReportTable]:
    """Yield all of an experiment's numbers, in a table for each set of conditions that its metrics
    have."""
    results = with_references(findings.of(experiment), findings.references(experiment))
    all_conditions = findings.study.plan.conditions_of(experiment)
    groups: dict[tuple[str, ...], list[Any]] = {}
    for index, result in zip(results.index, results.to_dict("records"), strict=True):
        conditions = [key for key in all_conditions if result.get(key) is not None]
        groups.setdefault(("predictor", *conditions), []).append(index)

    for number, (keys, indices) in enumerate(groups.items(), 1):
        part = results.loc[indices]
        metrics, most = list(dict.fromkeys(part["declared"])), _SampleSizes.of(part)
        if part.duplicated([*keys, "metric"]).any():  # seeds that are kept apart
            part, keys = part.assign(seed=part["seeds"].str[0]), (*keys, "seed")
        models: dict[tuple[str, ...], dict[Metric, Entry]] = defaultdict(dict)
        references: dict[tuple[str, ...], dict[Metric, Entry]] = defaultdict(dict)
        for result in part.to_dict("records"):
            labels = text.predictor(result), *(text.plain(result[key]) for key in keys[1:])
            group = models if result["reference_for"] is None else references
            group[labels][result["declared"]] = _entry(result, most)
        rows, reference_rows = (
            [_row(k, [entries.get(m, Entry()) for m in metrics]) for k, entries in group.items()]
            for group in (models, references)
        )
        yield ReportTable(
            f"{experiment}-results" + (f"-{number}" if number > 1 else ""),
            findings.study.plan.analyses[experiment].title or experiment,
            "",
            _basis(part, with_unit=False),
            [key.replace("_", " ") for key in keys],
            [metric.label for metric in metrics],
            rows,
            reference_rows,
        )


def _one_run(gap: Gap) -> Entry:
    """Say whether a published value lies in the prediction interval of one run."""
    if gap.fits_one_run is None:
        return Entry()
    low, high = (text.number(gap.result[end], gap.result["declared"]) for end in RUN_RANGE)
    return Entry("yes" if gap.fits_one_run else "no", f"{low} to {high}")


def gap_comparison_table(gaps: Sequence[Gap]) -> ReportTable:
    """Lay out each published cell beside its measurement, its gap and the gap's cause."""
    rows = []
    for gap in gaps:
        labels = [gap.table.partition(":")[0], gap.label]
        if gap.result is None:
            rows.append((labels, [Entry(), Entry("not measured"), Entry(), Entry(), Entry()]))
            continue
        metric = gap.result["declared"]
        published = text.as_published(gap.published, metric) + PAPERS_MARK * bool(gap.warning)
        shown_by = gap.attribution.shown_by if gap.attribution and gap.is_large else ""
        entries = [
            Entry(published, papers_warning=gap.warning),
            _entry(gap.result, _SampleSizes(0, 0)),
            Entry(text.number(gap.size, metric, "+")),
            Entry(gap.cause, note=shown_by),
            _one_run(gap),
        ]
        rows.append((labels, entries))
    basis = (
        "Shares are in percent, with 95% intervals. A gap is the measured value minus the "
        f"published one. One of over {100 * LARGE:g} percentage points has its cause, and in "
        "brackets the experiment that shows it. A published value is of one run, so with three "
        "seeds or more it is also set against the range that 95% of our runs would fall in"
    )
    columns = ["published", "measured", "gap", "put down to", "in the range of one run"]
    return ReportTable("gaps", "Every published cell", "", basis, ["", "cell"], columns, rows)
