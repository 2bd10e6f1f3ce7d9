"""The report's HTML page: one file, with its figures inside it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

from icl_lab.report.differences import differences
from icl_lab.report.findings import Findings
from icl_lab.report.gaps import CAUSES, gaps_summary
from icl_lab.report.glossary import TermExplainer
from icl_lab.report.rendering import RenderedFigure
from icl_lab.report.tables import ReportTable
from icl_lab.report.text import file_stem, plain
from icl_lab.report.verdicts import judged_claims
from icl_lab.version import __version__


@dataclass(frozen=True)
class Section:
    """One experiment's part of the page."""

    name: str
    title: str
    about: str
    data_notes: list[str]  # paragraphs on what it tests on, if not on each run's own data
    images: list[RenderedFigure]
    main: ReportTable | None
    tables: list[ReportTable]
    missing: list[str]


@pass_context
def _named(context: Context, label: str) -> str:
    return context["display_names"].plain(label)


@cache
def _template() -> Template:
    """Compile the page's template. That takes longer than filling it in, so it is done once."""
    environment = Environment(
        loader=PackageLoader("icl_lab.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plain": plain, "named": _named, "anchor": file_stem}
    return environment.get_template("report.html")


def render(findings: Findings, **parts: Any) -> str:
    """Return the page's HTML. `parts` are the template's other variables."""
    attributions = (gap.attribution for gap in findings.gaps if gap.is_large and gap.attribution)
    return _template().render(
        display_names=findings.names,
        plan=findings.study.plan,
        statuses=findings.statuses,
        sizes=[findings.study.run(member).sizes() for member, _ in findings.statuses],
        candidates=findings.candidates,
        missing=findings.missing,
        missing_references=findings.missing_references,
        judged=judged_claims(findings),
        shortfalls=findings.shortfalls,
        differences=list(differences(findings.study.plan)),
        gaps_summary=gaps_summary(findings.gaps),
        attributions=[
            (CAUSES[attribution.cause], attribution) for attribution in dict.fromkeys(attributions)
        ],
        machines=_machines(findings),
        new_terms=TermExplainer(_subjects(findings)).new_terms,
        version=__version__,
        **parts,
    )


def _subjects(findings: Findings) -> set[str]:
    """List the study's tasks, models, analyses and references, as a glossary term's `needs` names
    them."""
    plan, pooled = findings.study.plan, findings.pooled
    references = pooled["predictor"][pooled["reference_for"].notna()].unique()
    return {
        *(f"task {member.config.data.kind}" for member in plan.members),
        *(f"model {member.config.model.kind}" for member in plan.members),
        *(f"analysis {analysis.kind}" for analysis in plan.analyses.values()),
        *(f"reference {name.partition('=')[0]}" for name in references),
        *(["claims"] if plan.claims else []),
    }


def _machines(findings: Findings) -> list[str]:
    """Describe each distinct machine that the study's runs were trained on."""
    folders = [findings.study.run(member).folder for member in findings.study.plan.members]
    described = [
        f"{used['processor']} ({used['device']}, {used['precision']}, "
        f"{used['threads']} thread{'s' * (used['threads'] > 1)} a process), torch {used['torch']}"
        for folder in folders
        if folder.exists()
        for used in folder.read_marker()["made_with"]
    ]
    return list(dict.fromkeys(described))
