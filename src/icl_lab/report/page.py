"""The report's HTML page: one file, with its figures inside it."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from icl_lab.report.differences import differences
from icl_lab.report.findings import Findings
from icl_lab.report.grids import Grid
from icl_lab.report.text import plain
from icl_lab.report.verdicts import judged_claims
from icl_lab.version import __version__

CLOSE = 0.02


@dataclass(frozen=True)
class Image:
    source: str  # a data URL
    caption: str
    inches: float


@dataclass(frozen=True)
class Section:
    title: str
    about: str
    images: list[Image]
    grids: list[Grid]
    missing: list[str]
    is_tabled: bool  # its main numbers already stand beside the paper's


def render(findings: Findings, **parts: Any) -> str:
    environment = Environment(
        loader=PackageLoader("icl_lab.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = plain
    return environment.get_template("report.html").render(
        plan=findings.study.plan,
        statuses=findings.statuses,
        sizes=[findings.study.run(member).sizes() for member, _ in findings.statuses],
        candidates=findings.candidates,
        missing=findings.missing,
        missing_references=findings.missing_references,
        has_references=findings.pooled["reference_for"].notna().any(),
        judged=judged_claims(findings),
        shortfalls=findings.shortfalls,
        differences=list(differences(findings.study.plan)),
        closeness=_closeness(findings),
        machines=_machines(findings),
        version=__version__,
        **parts,
    )


def _closeness(findings: Findings) -> dict[str, Any] | None:
    """A cell that several tables answer, as other readings of a paper do, counts in the first."""
    plan, pooled = findings.study.plan, findings.pooled.dropna(subset="value")
    measured: dict[str, float] = {}
    for table in plan.tables.values():
        for cell in table.cells():
            if cell.id in plan.published and len(picked := cell.pick(pooled)):
                measured.setdefault(cell.id, picked["value"].iloc[0])
    gaps = [round(abs(value - plan.published[cell]), 9) for cell, value in measured.items()]
    if not gaps:
        return None
    close = sum(gap <= CLOSE for gap in gaps)
    return {"count": len(gaps), "close": close, "within": 100 * CLOSE, "median": 100 * median(gaps)}


def _machines(findings: Findings) -> list[str]:
    folders = [findings.study.run(member).folder for member in findings.study.plan.members]
    described = [
        f"{used['processor']} ({used['device']}, {used['precision']}, "
        f"{used['threads']} thread{'s' * (used['threads'] > 1)} a process), torch {used['torch']}"
        for folder in folders
        if folder.exists()
        for used in folder.read_marker()["made_with"]
    ]
    return list(dict.fromkeys(described))
