"""The mends that changed what some scores of an analysis mean, and left its others right.

Each says whether it outdates a table of scores from before it. A table's record has the number of
mends that it was computed with. So add a mend at the end of `MENDS`, and never remove one.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from icl_lab.studies.study import AnyScores

MENDS: tuple[Callable[["AnyScores"], bool], ...] = ()
