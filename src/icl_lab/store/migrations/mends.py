"""The bug fixes, or mends, that changed what some scores of an analysis mean and left its others
right.

Each function here returns whether its mend outdates a table of scores from before it. A table's
record has the number of mends that it was computed with, and the tables of format 1 have no record:
they predate them all. So add a mend at the end of `MENDS`, and never remove one.
"""

from collections.abc import Callable

import numpy as np

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.context_length import ContextLength
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.spaces import Classes, Tokens
from icl_lab.core.suites import SELECTOR
from icl_lab.models.plugin.settings import PluginModel
from icl_lab.models.points.set_transformer import SetModel
from icl_lab.models.sites import sites
from icl_lab.points.drawn_task import DrawnTask
from icl_lab.references.classifiers import BASELINES
from icl_lab.references.external import is_language_model
from icl_lab.store import files
from icl_lab.store.scores import Record
from icl_lab.studies.score_table import ScoreTable


def _is_of_language_model(scores: ScoreTable) -> bool:
    """Outdate a language model's scores. Its numbers were rounded to two decimals, and a prompt or
    a reply that was cut short was scored."""
    return scores.is_reference and is_language_model(scores.subject.name)


def _queries_stand_at_their_place(scores: ScoreTable) -> bool:
    task = scores.evaluation.task
    cuts_sequences = scores.evaluation.analysis.kind == "context_length" and isinstance(
        task.y_space, Tokens
    )
    return cuts_sequences or (isinstance(task, DrawnTask) and task.has_ordered_points)


def _patched_prompts_share_their_queries(scores: ScoreTable) -> bool:
    config = scores.member.config
    return scores.evaluation.analysis.kind == "patching" and bool(
        config.model.form == "paired" or config.code
    )


def _shifts_take_in_outliers(scores: ScoreTable) -> bool:
    shifts = {"repeated", "orthogonal"} & set(getattr(scores.evaluation.analysis, "shifts", ()))
    return bool(shifts and getattr(scores.evaluation.task, "outliers", 0))


def _a_tie_earns_its_share(scores: ScoreTable) -> bool:
    """Outdate a reference's accuracies if giving a tie its share of credit changes them.

    A reference may tie in few contexts, so it takes its whole test again. A model that ties does so
    throughout, which its first contexts show. Samplers and language models all but never tie.
    """
    analysis, task = scores.evaluation.analysis, scores.evaluation.task
    reference = scores.subject
    if not (
        scores.is_reference
        and isinstance(analysis, SuiteAnalysis)
        and isinstance(task.y_space, Classes)
    ):
        return False
    if reference.kind == SELECTOR or is_language_model(reference.name):
        return False
    is_odd_vote = task.y_space.count == 2 and task.context_points % 2 == 1
    is_odd_vote &= analysis.kind != "context_length" and getattr(task, "inputs", "") == "normal"
    if reference.kind in BASELINES and is_odd_vote:
        return False
    stored = files.read_table(scores.path)
    if "sampler_failed" in stored or (stored := stored.filter(like=ACCURACY.name)).empty:
        return False
    then, now = (
        stored.to_numpy(float),
        scores.evaluation.score(reference)[stored.columns].to_numpy(float),
    )
    return len(now) != len(then) or not np.allclose(then, now, rtol=1e-4, atol=0, equal_nan=True)


def _probabilities_stay_near_the_trained_length(scores: ScoreTable) -> bool:
    analysis, model, task = (
        scores.evaluation.analysis,
        scores.member.config.model,
        scores.evaluation.task,
    )
    if not (
        scores.subject.network_config and isinstance(model, SetModel) and task.y_space.is_discrete
    ):
        return False
    lengths = [task.context_points]
    if isinstance(analysis, ContextLength):
        lengths = analysis.lengths_for(task)
    return not all(model.gives_probabilities(task, points) for points in lengths)


def _each_visit_to_a_site_is_a_layer(scores: ScoreTable) -> bool:
    analysis = scores.evaluation.analysis
    may_read_sites = scores.subject.network_config and (analysis.needs.sites or analysis.code)
    if not (may_read_sites and isinstance(scores.member.config.model, PluginModel)):
        return False
    network = scores.member.config.new_network()
    return network.site_names != list(sites(network))


MENDS: tuple[Callable[[ScoreTable], bool], ...] = (
    _is_of_language_model,
    _queries_stand_at_their_place,
    _patched_prompts_share_their_queries,
    _shifts_take_in_outliers,
    _a_tie_earns_its_share,
    _probabilities_stay_near_the_trained_length,
    _each_visit_to_a_site_is_a_layer,
)


def is_outdated_by_a_mend(scores: ScoreTable, record: Record | None) -> bool:
    """Return whether a mend that came after a table was computed has changed what it means."""
    return any(outdates(scores) for outdates in MENDS[record.mends if record else 0 :])
