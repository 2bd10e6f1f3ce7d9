"""Write settings.md and glossary.md from the package: python scripts/reference_pages.py"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.kinds import ANALYSES
from icl_lab.analyses.plugin_analysis import PluginAnalysis
from icl_lab.config.settings import Settings
from icl_lab.core.task import Task
from icl_lab.models.plugin.settings import PluginModel
from icl_lab.models.template import ServerSettings, Template
from icl_lab.points.plugin_task import PluginPointTask
from icl_lab.report.glossary import glossary
from icl_lab.runs.model_kinds import models_for
from icl_lab.runs.task_kinds import TASKS, default_tasks
from icl_lab.studies.claims import Claim, Comparison
from icl_lab.studies.plan import Paper
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.study_file import StudyFile
from icl_lab.studies.tables import Attribution, Line, Table
from icl_lab.tasks.arithmetic.data import Restriction
from icl_lab.tasks.arithmetic.task_sets import TestTasks
from icl_lab.tasks.recall.data import Size
from icl_lab.tasks.regression.data import Ramp
from icl_lab.tokens.plugin_task import PluginTokenTask
from icl_lab.training.goal import Goal
from icl_lab.training.settings import TrainSettings

SHARED_BY_ANALYSES = ("runs", "title", "about", "data", "references", "snapshots")
SHARED_ON_POINTS = ("reference_contexts", "other_assumed_noise")


def code(value: Any) -> str:
    return "" if value == "" else "`" + json.dumps(value).replace('"', "") + "`"


def table(heading: str, cls: type[Settings], about: str = "", skip: Any = ()) -> Iterator[str]:
    yield from (f"### {heading}", "", *([about, ""] if about else []))
    yield from ("| key | default | meaning |", "|---|---|---|")
    for key, field in cls.model_fields.items():
        if field.description and key not in skip:
            default = cls.defaults_for({}).get(key, field.default)
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            others = "".join(f", or {code(choice)}" for choice in choices if choice != default)
            default = {} if isinstance(default, Settings) else default
            shown = "required" if field.is_required() else code(default)
            yield f"| `{field.title or key}` | {shown}{others} | {field.description} |"
    yield ""


def kinds(cls: type[Settings]) -> str:
    return " or ".join(map(code, get_args(cls.model_fields["kind"].annotation)))


def settings_lines() -> Iterator[str]:
    yield from ("# Settings", "", "<!-- Written by scripts/reference_pages.py. -->", "")
    yield from ("Every key of run and study files. [files.md](files.md) has examples.", "")
    yield from ("## Run files", "", "`seed` (0) decides the first weights and the batches.")
    yield from ("`plugins` lists [your own](own.md) Python files.", "")
    seen: set[type[Settings]] = set()
    tasks = [type(default) for default in default_tasks()]
    for data, default in zip(tasks, default_tasks(), strict=True):
        about = f"Its references: {code(list(default.references()))}."
        about += f" The usual ones: {code(default.usual_references)}."
        yield from table(f"`data` of kind {kinds(data)}", data, about)
        for model in (model for model in models_for(data.prompt_type) if model not in seen):
            seen.add(model)
            takers = " or ".join(
                kinds(one) for one in tasks if model in models_for(one.prompt_type)
            )
            training = getattr(model, "training", {})
            about = f"Its defaults for `train`: {code(training)}." if training else ""
            yield from table(f"`model` of kind {kinds(model)}, for {takers}", model, about)
    about = "It is for an analysis's `data`. [tables.md](tables.md) has an example."
    yield from table("`data` of kind `table`", TASKS["table"], about)
    yield from table("Each size in `data.also`", Size)
    yield from table("`data.test`", TestTasks)
    yield from table("`data.restrict`", Restriction)
    yield from table("`data.dim_ramp` and `data.points_ramp`", Ramp)
    yield from table("`data` of [your own](own-task.md#a-task) kind", PluginPointTask, skip=["dim"])
    yield from table(
        "`data` of [your own](own-task.md#a-task-of-tokens) kind of tokens", PluginTokenTask
    )
    about = (
        f"For `functions` and `regression`. Its defaults for `train`: {code(PluginModel.training)}."
    )
    yield from table("`model` of [your own](own.md) kind", PluginModel, about)
    about = " ".join(
        f"Defaults for {kinds(data)}: {code(data.training)}." for data in tasks if data.training
    )
    yield from table("`train`", TrainSettings, about)
    yield from table(
        "`train.stop_at`", Goal, "[compare.md](compare.md#race-to-a-goal) has an example."
    )
    yield from ("## Study files", "")
    yield from table("Top level", StudyFile)
    yield from table("`slurm`", SlurmSettings, "[scale.md](scale.md) has an example.")
    yield from table("`paper`", Paper)
    yield from table("Each cause in `paper.gaps`", Attribution)
    yield from table("A table", Table, "[files.md](files.md#a-study) has an example.")
    yield from table("A table's row or column", Line)
    yield from table("A claim", Claim, "[verdicts.md](verdicts.md) has an example.")
    yield from table("A claim's test or control", Comparison)
    yield from ("## Template files", "")
    yield from table("A template", Template, "[language.md](language.md) has examples.")
    yield from table("`server`", ServerSettings)
    yield from ("## Analyses", "")
    for heading, cls, keys in (
        ("Every analysis", Analysis, SHARED_BY_ANALYSES),
        ("Every analysis that has `queries` and references", SuiteAnalysis, SHARED_ON_POINTS),
    ):
        yield from table(heading, cls, skip=set(cls.model_fields) - set(keys))
    for kind, cls in ANALYSES.built_ins.items():
        about = " ".join(str(sys.modules[cls.__module__].__doc__).split())
        if cls.needs.sites:
            needed = " and ".join(map(code, sorted(cls.needs.sites)))
            about += f" It needs [sites](own.md#a-model) named {needed}."
        choice = cls.reference_choice
        offered = [code(name) for name in choice.named]
        offered += ["its task's", "[your own](own.md#a-predictor)"] if choice.any_predictor else []
        about += f" References: {', '.join(offered) or 'none'}."
        if isinstance(choice.usual, tuple):
            about += f" By default, {code(choice.usual)}."
        tasks_taken = "any task" if cls.needs.task is Task else kinds(cls.needs.task)
        yield from table(
            f"`{kind}`, for {tasks_taken}", cls, about, SHARED_BY_ANALYSES + SHARED_ON_POINTS
        )
    about = "Of its `references`, each run has those that its kind of data offers."
    yield from table("[Your own](own.md) kind", PluginAnalysis, about, SHARED_BY_ANALYSES)


def glossary_lines() -> Iterator[str]:
    source = "src/icl_lab/report/glossary.yaml"
    yield from (
        "# Glossary",
        "",
        f"<!-- Written by scripts/reference_pages.py, from {source}. -->",
        "",
    )
    yield from ("A report explains those of these terms that it uses, in the same words.", "")
    for topic, terms in glossary().items():
        yield from (f"## {topic}", "", "| term | meaning |", "|---|---|")
        yield from (f"| {term.name} | {term.means} |" for term in terms)
        yield ""


def pages() -> dict[Path, str]:
    lines = {"settings.md": settings_lines(), "glossary.md": glossary_lines()}
    docs = Path(__file__).parents[1] / "docs"
    return {docs / name: "\n".join(page) for name, page in lines.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
