"""A study's results, as tables and figures."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from icl_lab.api.displays import in_notebook
from icl_lab.config.names import select
from icl_lab.errors import InputError
from icl_lab.report.at_a_glance import AtAGlance
from icl_lab.report.data_frames import curves_frame, summary_frame
from icl_lab.report.findings import Findings
from icl_lab.report.verdicts import claim_tables
from icl_lab.runs.predictors import open_predictor
from icl_lab.runs.public_predictor import LoadedPredictor
from icl_lab.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """What the folder of a study holds. Opening it trains nothing, and needs no plug-in."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._findings = Findings(Study.open(self.folder))
        self._findings.study.refuse_damaged_scores()
        if warning := self._findings.study.incomplete_warning():
            warnings.warn(warning, stacklevel=2)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    def __str__(self) -> str:
        return AtAGlance.of(self._findings).text() or repr(self)

    def _repr_html_(self) -> str | None:
        """Show the main table in a notebook."""
        at_a_glance = AtAGlance.of(self._findings)
        return at_a_glance.html() if at_a_glance.tables else None

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of results.csv: one for each result of each seed."""
        return self._findings.by_seed.astype({"seed": "Int64"}).infer_objects()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each result, pooled over seeds, with the report's intervals and `names`."""
        return summary_frame(self._findings)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each point on each model's validation curves, with the report's `names`."""
        return curves_frame(self._findings)

    @cached_property
    def claims(self) -> pd.DataFrame:
        """The rows of claims.csv."""
        return claim_tables(self._findings)["claims"]

    def figures(self, *, panels: bool = False) -> dict[str, "Figure"]:
        """Return the report's figures by name, drawn afresh in matplotlib's current style. With
        `panels`, return each of their panels as a figure of a column's width, named
        FIGURE/PANEL."""
        from icl_lab.report.drawing import all_figures  # matplotlib is slow to load

        if in_notebook():  # which shows a figure as text until its backend is loaded
            from matplotlib import pyplot

            pyplot.switch_backend(pyplot.get_backend())
        return all_figures(self._findings, panels)

    def load(self, run: str, seed: int | None = None, *, device: str = "cpu") -> LoadedPredictor:
        """Load one of the study's models, by its name in `table`. Without a `seed`, load its
        first."""
        study = self._findings.study
        names = select("run", (member.name for member in study.plan.models), [run])
        if len(names) > 1:
            raise InputError(f"{run!r} fits several runs: {', '.join(names)}")
        by_seed = {m.config.seed: m for m in study.plan.members if m.name == names[0]}
        if seed is not None and seed not in by_seed:
            raise InputError(f"{run} has no seed {seed}, only {', '.join(map(str, by_seed))}")
        member = by_seed[next(iter(by_seed)) if seed is None else seed]
        return LoadedPredictor(open_predictor(str(study.run(member).folder.path), device=device))
