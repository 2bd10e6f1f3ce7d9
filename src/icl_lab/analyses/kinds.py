"""The analyses that a study file can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from icl_lab.analyses.accuracy import Accuracy
from icl_lab.analyses.agreement import Agreement
from icl_lab.analyses.ambiguity import Ambiguity
from icl_lab.analyses.attention import Attention
from icl_lab.analyses.base import Analysis
from icl_lab.analyses.context_length import ContextLength
from icl_lab.analyses.decimal_places import DecimalPlaces
from icl_lab.analyses.error import Error
from icl_lab.analyses.exact_match import ExactMatch
from icl_lab.analyses.head_groups import HeadGroups
from icl_lab.analyses.heads import Heads
from icl_lab.analyses.ideal_gap import IdealGap
from icl_lab.analyses.identifiability import Identifiability
from icl_lab.analyses.labels import Labels
from icl_lab.analyses.mistakes import Mistakes
from icl_lab.analyses.mixture import Mixture
from icl_lab.analyses.over_training import OverTraining
from icl_lab.analyses.own import OwnAnalysis
from icl_lab.analyses.patching import Patching
from icl_lab.analyses.picture import Picture
from icl_lab.analyses.probe import Probe
from icl_lab.analyses.task_map import TaskMap
from icl_lab.config.overrides import merge
from icl_lab.config.settings import given_value, written_value
from icl_lab.errors import InputError, unknown
from icl_lab.plugins import registry
from icl_lab.plugins.registry import ANALYSIS

KINDS: dict[str, type[Analysis]] = {
    kind.model_fields["kind"].default: kind
    for kind in (
        Accuracy,
        ContextLength,
        OverTraining,
        Labels,
        Ambiguity,
        Mixture,
        Agreement,
        Heads,
        HeadGroups,
        Picture,
        ExactMatch,
        Probe,
        TaskMap,
        Mistakes,
        Identifiability,
        Patching,
        Attention,
        Error,
        IdealGap,
        DecimalPlaces,
    )
}
CONDITIONS = list(dict.fromkeys(name for kind in KINDS.values() for name in kind.conditions))


def parse_analysis(given: Any) -> Analysis:
    if isinstance(given, Analysis):
        return given
    if (kind := given_value(given, "kind")) is None:
        raise InputError(f"an analysis needs a kind: one of {', '.join(KINDS)}")
    if kind in KINDS:
        return KINDS[kind].parse(given)
    if not (name := registry.own_name(ANALYSIS, written_value(given, "kind"))):
        raise unknown("kind", kind, [*KINDS, *registry.names(ANALYSIS)])
    return OwnAnalysis.parse(merge(given, {"kind": name}))


AnyAnalysis = Annotated[SerializeAsAny[Analysis], BeforeValidator(parse_analysis)]
