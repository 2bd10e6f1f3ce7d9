"""On classification, `head_groups` sets LC against CC unless it is given other families."""

from dataclasses import replace

from icl_lab.analyses.by_suite import TestedFamilies
from icl_lab.analyses.head_groups import HeadGroups
from icl_lab.tasks.functions.task import FunctionTask


class FunctionHeadGroups(HeadGroups):
    needs = replace(HeadGroups.needs, task=FunctionTask)

    families: TestedFamilies = ("LC", "CC")
