"""Labels with a study's display names in them. Only a display name may hold maths."""

import re
from collections.abc import Mapping

from icl_lab.report.latex_text import latex, unicode_maths

# A label is made of parts, as "run: LC, layer 2" and "accuracy on LC (%)" are. Only a whole part
# is renamed, so that a name for "loss" leaves "log loss" alone.
_BEFORE = (
    r"(?:^|(?<=\n)|(?<=[,:;/] )|(?<= of )|(?<= on )|(?<= for )|(?<=from )|(?<=Mean )|(?<=[(=])"
    r"|(?<= )(?=\S+=))"
)
_AFTER = r"(?=$|\n|[,:;)=]| [(†‡/]| of | on | for | \S+=)"


class DisplayNames:
    """Replaces the parts of a label by the display names that a study's `names` give them."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._shown = {key.replace("_", " "): name for key, name in given.items()} | dict(given)
        keys = "|".join(map(re.escape, sorted(self._shown, key=len, reverse=True)))
        self._part = re.compile(f"{_BEFORE}({keys or '(?!)'}){_AFTER}")

    def pieces(self, label: str) -> list[str]:
        """Rename the parts of `label`, and split it into text and maths in turn, with text first
        and last."""
        pieces = [""]
        for number, part in enumerate(self._part.split(label)):
            first, *rest = self._shown[part].split("$") if number % 2 else [part]
            pieces[-1] += first
            pieces += rest
        return pieces

    def plain(self, label: str) -> str:
        """Return the renamed label as Unicode text."""
        pieces = enumerate(self.pieces(label))
        return "".join(unicode_maths(piece) if i % 2 else piece for i, piece in pieces)

    def latex(self, label: str) -> str:
        """Return the renamed label as LaTeX."""
        pieces = enumerate(self.pieces(label))
        return "$".join(piece if i % 2 else latex(piece) for i, piece in pieces)

    def mathtext(self, label: str) -> str:
        """Return the renamed label as matplotlib takes it."""
        pieces = enumerate(self.pieces(label))
        return "$".join(piece if i % 2 else piece.replace("$", r"\$") for i, piece in pieces)

    def has_maths(self, label: str) -> bool:
        return len(self.pieces(label)) > 1


NO_NAMES = DisplayNames({})
