"""Choosing and checking the references that take a test beside a run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.references import RANDOM_WEIGHTS, RAW_PROMPT, UNTRAINED
from icl_lab.core.suites import CEILING, IDEAL
from icl_lab.core.task import Task, reference_named
from icl_lab.errors import InputError, unknown
from icl_lab.models.template import read_template
from icl_lab.plugins.plugin import code_key
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.references.external import template_files
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import (
    Ceiling,
    External,
    NoNetwork,
    Subject,
    TaskReference,
    UntrainedModel,
)


def references_of(
    evaluation: Evaluation, config: RunConfig, answers: Path | None = None
) -> Iterator[tuple[Subject, Evaluation]]:
    """Yield each reference that the run `config` has, with the test as that reference takes it.
    A served model keeps its answers in the folder `answers`."""
    analysis = evaluation.analysis
    for name in listed_references(analysis, config.data):
        if not (subject := _reference(name, evaluation, config, answers)):
            continue
        taken = evaluation
        if isinstance(analysis, SuiteAnalysis) and (
            subject.is_costly or analysis.limit_all_references
        ):
            taken = evaluation.on_first(analysis.reference_contexts)
        yield subject, taken


def listed_references(analysis: Analysis, task: Task) -> list[str]:
    """Return the names that an analysis lists, or its usual ones. A run may lack some of them."""
    names = analysis.references
    if names is None:
        names = analysis.reference_choice.usual_for(task)
    return [*names, *(_other_ideal_learners(analysis) if IDEAL in names else ())]


def _other_ideal_learners(analysis: Analysis) -> dict[str, float]:
    """Return the rates of `other_assumed_noise`, by the names of their ideal learners."""
    rates = analysis.other_assumed_noise if isinstance(analysis, SuiteAnalysis) else ()
    return {f"{IDEAL} at {rate:g}": rate for rate in rates}


def _reference(
    name: str, evaluation: Evaluation, config: RunConfig, answers: Path | None
) -> Subject | None:
    """Return what `name` means for a run, or None if that run has no such reference. The ceiling
    is of the tested task, and a task's own references are of the task that the run trained on."""
    analysis, trained_on = evaluation.analysis, config.data
    rate = _other_ideal_learners(analysis).get(name)
    if not _is_offered(IDEAL if rate else name, analysis, trained_on):
        return None
    if code := analysis.code.get(code_key(PREDICTOR, name)):
        return External(name, code, evaluation.task, analysis.templates.get(name), answers)
    if name == CEILING:
        ceiling = Ceiling.of(evaluation.suites())
        return ceiling if any(ceiling.by_suite) else None
    if name in (UNTRAINED, RANDOM_WEIGHTS):
        return UntrainedModel(name, config)
    if name == RAW_PROMPT:
        return NoNetwork()
    if (rate or name == IDEAL) and config.why_no_ideal_learner:
        return None
    predictor = reference_named(trained_on, IDEAL if rate else name)
    if predictor and rate:
        predictor = predictor.assuming_noise(rate)
    return TaskReference(name, predictor) if predictor and predictor.exists else None


def _is_offered(name: str, analysis: Analysis, task: Task) -> bool:
    choice = analysis.reference_choice
    if code_key(PREDICTOR, name) in analysis.code:
        return choice.any_predictor
    return name in choice.named or (choice.any_predictor and bool(reference_named(task, name)))


def check_listed(tests: Sequence[tuple[Analysis, Task]]) -> None:
    """Refuse a listed reference that means nothing for any of an experiment's runs. `tests` has
    the analysis in each run's own form, with that run's task."""
    analysis, task = tests[0]
    for name in analysis.references or ():
        if not any(_is_offered(name, *test) for test in tests):
            choice = analysis.reference_choice
            of_task = task.references() if choice.any_predictor else ()
            raise unknown("reference", name, dict.fromkeys([*choice.named, *of_task]))


def with_templates(analysis: Analysis, paths: Mapping[str, Path]) -> Analysis:
    """Return `analysis` with the templates that its language models name, read from their files.
    `paths` says where those that a study file names lie."""
    if analysis.templates:
        raise InputError("templates is no key: name one in references, as hf:MODEL@FILE.yaml")
    templates = {
        name: read_template(paths.get(file, Path(file)))
        for name in analysis.references or ()
        for file in template_files(name)
    }
    if not templates:
        return analysis
    read = analysis.model_copy(update={"templates": templates})
    return read.model_copy(update={"code": read.current_code()})
