"""The mends that changed what some scores of an analysis mean, and left its others right.

Each says whether it outdates a table of scores from before it. A table's record has the number of
mends that it was computed with. So add a mend at the end of `MENDS`, and never remove one.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from icl_lab.references.external import is_language_model

if TYPE_CHECKING:
    from icl_lab.studies.study import AnyScores


def _is_of_language_model(scores: "AnyScores") -> bool:
    """Its numbers were rounded to two decimals, and a prompt or a reply cut short was scored."""
    reference = getattr(scores, "reference", None)
    return reference is not None and is_language_model(reference.written)


MENDS: tuple[Callable[["AnyScores"], bool], ...] = (_is_of_language_model,)
