"""Results laid out as tables, ready for both HTML and LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from icl_lab.analyses.references import reference_names
from icl_lab.config.names import matches
from icl_lab.core.metrics import Metric
from icl_lab.references.classifiers import BASELINES
from icl_lab.report import text
from icl_lab.report.findings import DAGGER, Findings
from icl_lab.studies.results import LEFT_UNANSWERED, NEVER_LEARNED, SAMPLER_FAILED
from icl_lab.studies.tables import Cell, Table

PAPERS_MARK = "‡"
WARNINGS = {
    "": "",
    NEVER_LEARNED: f"This model {NEVER_LEARNED}, so its test score says nothing.",
    SAMPLER_FAILED: f"This reference {SAMPLER_FAILED}.",
    LEFT_UNANSWERED: f"This predictor {LEFT_UNANSWERED}, which count as wrong.",
}


@dataclass(frozen=True)
class Entry:
    value: str = ""
    interval: str = ""
    published: str = ""
    difference: str = ""
    note: str = ""
    warning: str = ""  # on the measured value
    papers_warning: str = ""
    references: tuple[str, ...] = ()  # such as "ceiling 99.0"
    references_warnings: tuple[str, ...] = ()

    @property
    def marks(self) -> tuple[str, str]:
        return DAGGER * bool(self.warning), PAPERS_MARK * bool(self.papers_warning)


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    about: str
    basis: str  # the unit, and what the intervals rest on
    headings: list[str]  # of the rows' labels
    columns: list[str]
    rows: list[tuple[list[str], list[Entry]]]

    @property
    def has_published(self) -> bool:
        return any(entry.published for _, entries in self.rows for entry in entries)

    @property
    def footnotes(self) -> list[str]:
        notes = [
            f"{mark} {warning}"
            for _, entries in self.rows
            for entry in entries
            for mark, warning in zip(
                entry.marks, (entry.warning, entry.papers_warning), strict=True
            )
            if mark
        ]
        for _, entries in self.rows:
            notes += [f"{DAGGER} {text}" for one in entries for text in one.references_warnings]
        return sorted(set(notes))


class _Most(NamedTuple):
    """The most that any result of a table rests on."""

    contexts: int
    seeds: int

    @classmethod
    def of(cls, results: pd.DataFrame) -> "_Most":
        return cls(max(results["n"], default=0), max(map(len, results["seeds"]), default=0))


def _entry(result: Any, most: _Most, published: float | None = None) -> Entry:
    """It notes its contexts and its seeds, where they are fewer than others' in its table."""
    metric = result["declared"]
    if pd.isna(result["value"]):
        return Entry("undefined", warning=WARNINGS[result["flag"]])
    low, high = (text.number(result[end], metric) for end in ("ci_low", "ci_high"))
    notes = [f"n = {result['n']:,}"] if result["n"] < most.contexts else []
    if 0 < len(result["seeds"]) < most.seeds:
        notes.append(_count([len(result["seeds"])], "seed"))
    return Entry(
        text.number(result["value"], metric),
        f"{low} to {high}",
        "" if published is None else text.as_published(published, metric),
        "" if published is None else text.number(result["value"] - published, metric, "+"),
        ", ".join(notes),
        WARNINGS[result["flag"]],
    )


def _with_references(entry: Entry, findings: Findings, result: Any) -> Entry:
    """The three references and the nulls, each with half of its interval's width, and with its
    count of contexts if that is not the model's."""
    texts, warnings = [], []
    for one in findings.beside(result).dropna(subset="value").itertuples():
        if one.predictor not in reference_names() or one.predictor in BASELINES[1:]:
            continue
        value, margin = (
            text.number(number, one.declared)
            for number in (one.value, (one.ci_high - one.ci_low) / 2)
        )
        words = f"{one.predictor.replace('_', ' ')} {value} ±{margin}"
        if one.flag:
            words += DAGGER
            warnings.append(WARNINGS[one.flag])
        texts.append(words if one.n == result["n"] else f"{words} (n = {one.n:,})")
    return replace(entry, references=tuple(texts), references_warnings=tuple(warnings))


def _count(counts: Any, thing: str) -> str:
    distinct = sorted(set(counts))
    return " or ".join(f"{count:,}" for count in distinct) + f" {thing}" + "s" * (distinct != [1])


def _basis(results: pd.DataFrame) -> str:
    if results.empty:
        return ""
    counts = results["n"].unique()
    contexts = _count(counts, "context") if len(counts) < 4 else f"up to {max(counts):,} contexts"
    seeds = set(results["seeds"].map(len)) - {0}
    return f"with 95% intervals over {contexts}" + f"; {_count(seeds, 'seed')}" * bool(seeds)


def study_grids(findings: Findings) -> Iterator[Grid]:
    """The study's own tables, less the rows and columns that it has no runs for."""
    for name, table in findings.study.plan.tables.items():
        if grid := _study_grid(findings, name, table):
            yield grid


def _study_grid(findings: Findings, name: str, table: Table) -> Grid | None:
    picks = [(cell, cell.pick(findings.pooled)) for cell in table.cells()]
    shown = pd.concat([picked for _, picked in picks])
    most = _Most.of(shown)
    entries, paper = {}, findings.study.plan.paper
    flags = paper.flags if paper else {}
    for cell, picked in picks:
        if len(picked):
            published = findings.study.plan.published.get(cell.id)
            entry = _entry(picked.iloc[0], most, published)
            warning = " ".join(text for ids, text in flags.items() if matches(cell.id, ids))
            entry = _with_references(entry, findings, picked.iloc[0])
            entries[cell.row, cell.column] = replace(entry, papers_warning=warning)
        elif reason := _why_missing(findings, cell):
            entries[cell.row, cell.column] = Entry(reason)
    if not entries:
        return None
    rows = [key for key in table.rows if any(key == row for row, _ in entries)]
    columns = [key for key in table.columns if any(key == column for _, column in entries)]
    units = " and ".join(dict.fromkeys(metric.label for metric in shown["declared"]))
    return Grid(
        name,
        table.title or name,
        table.about,
        f"{units[:1].upper()}{units[1:]}, {_basis(shown)}" if units else "",
        [""],
        [table.columns[key].label or key for key in columns],
        [
            ([table.rows[row].label or row], [entries.get((row, key), Entry()) for key in columns])
            for row in rows
        ],
    )


def _why_missing(findings: Findings, cell: Cell) -> str:
    for experiment, member, reason in findings.missing:
        if cell.accepts({"experiment": experiment, "predictor": member.name, **member.swept}):
            return reason
    return ""


def experiment_grids(findings: Findings, experiment: str) -> Iterator[Grid]:
    """All of an experiment's numbers: a table for each set of conditions that its metrics have."""
    results, analysis = (
        findings.with_references(experiment),
        findings.study.plan.analyses[experiment],
    )
    groups: dict[tuple[str, ...], list[Any]] = {}
    for index, result in results.iterrows():
        conditions = [key for key in analysis.all_conditions if result.get(key) is not None]
        groups.setdefault(("predictor", *conditions), []).append(index)

    for number, (keys, indices) in enumerate(groups.items(), 1):
        part = results.loc[indices]
        metrics, most = list(dict.fromkeys(part["declared"])), _Most.of(part)
        if part.duplicated([*keys, "metric"]).any():  # seeds that are kept apart
            part, keys = part.assign(seed=part["seeds"].str[0]), (*keys, "seed")
        rows: dict[tuple[str, ...], dict[Metric, Entry]] = {}
        for _, result in part.iterrows():
            labels = tuple(text.plain(result[key]) for key in keys)
            rows.setdefault(labels, {})[result["declared"]] = _entry(result, most)
        yield Grid(
            f"{experiment}-results" + (f"-{number}" if number > 1 else ""),
            analysis.title or experiment,
            "",
            f"Measured {_basis(part)}",
            [key.replace("_", " ") for key in keys],
            [metric.label for metric in metrics],
            [(list(k), [found.get(m, Entry()) for m in metrics]) for k, found in rows.items()],
        )
