"""Writes settings.md from the settings' own descriptions: python docs/generate.py"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from icl_lab.analyses.base import Analysis, FunctionAnalysis
from icl_lab.analyses.kinds import KINDS
from icl_lab.analyses.own import OwnAnalysis
from icl_lab.config.settings import Settings
from icl_lab.data.regression.distribution import Ramp
from icl_lab.data.tasks import TestTasks
from icl_lab.models.functions.own import OwnModel
from icl_lab.runs.config import MODELS, TRAINING
from icl_lab.studies.claims import Claim, Comparison
from icl_lab.studies.plan import Paper
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.study_file import StudyFile
from icl_lab.studies.tables import Line, Table
from icl_lab.training.settings import TrainSettings

PAGE = Path(__file__).with_name("settings.md")
SHARED_BY_ANALYSES = ("runs", "title", "about", "snapshots")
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
            yield f"| `{key}` | {shown}{others} | {field.description} |"
    yield ""


def kinds(cls: type[Settings]) -> str:
    return " or ".join(map(code, get_args(cls.model_fields["kind"].annotation)))


def lines() -> Iterator[str]:
    yield from ("# Settings", "", "<!-- Written by docs/generate.py. -->", "")
    yield from ("Every key of run and study files. [files.md](files.md) has examples.", "")
    yield from ("## Run files", "", "`seed` (0) decides the first weights and the batches.")
    yield from ("`plugins` lists [your own](own.md) Python files.", "")
    seen: set[type[Settings]] = set()
    for data, models in MODELS.items():
        yield from table(f"`data` of kind {kinds(data)}", data)
        for model in (model for model in models if model not in seen):
            seen.add(model)
            takers = " or ".join(kinds(one) for one, some in MODELS.items() if model in some)
            training = getattr(model, "training", {})
            about = f"Its defaults for `train`: {code(training)}." if training else ""
            yield from table(f"`model` of kind {kinds(model)}, for {takers}", model, about)
    yield from table("`data.test`", TestTasks)
    yield from table("`data.dim_ramp` and `data.points_ramp`", Ramp)
    about = (
        f"For `functions` and `regression`. Its defaults for `train`: {code(OwnModel.training)}."
    )
    yield from table("`model` of [your own](own.md) kind", OwnModel, about)
    about = " ".join(
        f"Defaults for {kinds(data)}: {code(keys)}." for data, keys in TRAINING.items()
    )
    yield from table("`train`", TrainSettings, about)
    yield from ("## Study files", "")
    yield from table("Top level", StudyFile)
    yield from table("`slurm`", SlurmSettings, "[scale.md](scale.md) has an example.")
    yield from table("`paper`", Paper)
    yield from table("A table", Table, "[files.md](files.md#a-study) has an example.")
    yield from table("A table's row or column", Line)
    yield from table("A claim", Claim, "[verdicts.md](verdicts.md) has an example.")
    yield from table("A claim's test or control", Comparison)
    yield from ("## Analyses", "")
    for heading, cls, keys in (
        ("Every analysis", Analysis, SHARED_BY_ANALYSES),
        ("Every analysis for `functions` that has references", FunctionAnalysis, SHARED_ON_POINTS),
    ):
        yield from table(heading, cls, skip=set(cls.model_fields) - set(keys))
    for kind, cls in KINDS.items():
        about = " ".join(str(sys.modules[cls.__module__].__doc__).split())
        if cls.other_references:
            about += f" Its `references` may also list {code(cls.other_references)}."
        has_references = cls.usual_references or cls.other_references
        if has_references and cls.takes_any_predictor:
            about += " It also takes [predictors of your own](own.md#a-predictor) as references."
        skip = SHARED_BY_ANALYSES + SHARED_ON_POINTS * issubclass(cls, FunctionAnalysis)
        skip += () if has_references else ("references",)
        heading = f"`{kind}`, for {' or '.join(map(code, cls.data_kinds))}"
        yield from table(heading, cls, about, skip)
    about = "Of its `references`, each run has those that its kind of data offers."
    yield from table("[Your own](own.md) kind", OwnAnalysis, about, SHARED_BY_ANALYSES)


if __name__ == "__main__":
    PAGE.write_text("\n".join(lines()), encoding="utf-8")
