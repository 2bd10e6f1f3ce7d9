"""What all figures share: the user's matplotlib style, and how each name of a study looks."""

import itertools
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from matplotlib import rcParams, rcParamsDefault

from icl_lab.analyses.references import RANDOM_WEIGHTS, RAW_PROMPT, UNTRAINED
from icl_lab.core.suites import CEILING, IDEAL, SELECTOR
from icl_lab.report.latex_text import unicode_maths
from icl_lab.report.names import NO_NAMES, DisplayNames

# Okabe and Ito's colours, which colour-blind readers can tell apart. Black is the ceiling's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b21b6")
DASHES = ("-", "--", ":", "-.")
MARKERS = ("o", "s", "^", "v", "P")  # five, so that with the dashes 140 runs all differ
GREY = "#6b7280"
PUBLISHED: dict[str, Any] = {"marker": "D", "markerfacecolor": "none", "markersize": 5, "ls": ""}
THE_PAPER = "the paper"
STAND_IN, STAND_IN_END = "\ue000", "\ue001"  # private-use characters
_REFERENCES = {  # a mark, a line and a colour, which is none of the runs'
    IDEAL: ("^", "--", GREY),
    SELECTOR: ("s", "-.", "#78350f"),
    UNTRAINED: ("v", "--", GREY),
    RANDOM_WEIGHTS: ("<", "-.", GREY),
    RAW_PROMPT: ("+", ":", "#be185d"),
    "knn": ("1", ":", "#4d7c0f"),
    "logistic": ("2", ":", "#7c3aed"),
    "kernel": ("+", ":", "#be185d"),
    "tree": ("3", ":", "#0f766e"),
    "ridge": ("p", "-.", "#78350f"),
    "least_squares": ("s", "--", "#dc2626"),
    "averaging": ("2", "-.", "#7c3aed"),
    **dict.fromkeys(["majority", "blind", "zero", "uniform", "chance"], ("x", ":", GREY)),
}
_SPARE_MARKS = ("*", "p", "h", "d", "X")
_SPARE_COLOURS = ("#c026d3", "#65a30d", "#0e7490", "#9f1239", "#ca8a04", "#1e3a8a", "#fb7185")

Look = dict[str, Any]

_STYLE_GROUPS = ("axes", "font", "grid", "image", "legend", "lines", "text", "xtick", "ytick")
_OWN_STYLE = {
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
    "image.cmap": "Blues",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}
_UNLESS_SET = {
    "figure.figsize": (3.3, 2.2),  # of a panel alone: a column of a paper
    "pdf.fonttype": 42,  # venues refuse Type 3 fonts
    "savefig.dpi": 110,
}
_ALWAYS = {
    "text.parse_math": True,  # `Style.text` keeps a user's $ as text
    "svg.fonttype": "none",  # a third of the size of outlines
    "svg.image_inline": True,
    "svg.hashsalt": "icl-lab",  # the same results draw the same bytes
}


def settings() -> dict[Any, Any]:
    """Return all the rcParams to draw with. The lab's style applies only if the user has set none:
    laid under theirs, it would undo each choice that equals matplotlib's default, such as no
    grid."""
    current = {key: rcParams[key] for key in rcParams if key != "backend"}
    changed = {key for key, value in current.items() if value != rcParamsDefault[key]}
    has_style = any(key.startswith(_STYLE_GROUPS) for key in changed)
    unset = {key: value for key, value in _UNLESS_SET.items() if key not in changed}
    return current | ({} if has_style else _OWN_STYLE) | unset | _ALWAYS


def ink() -> Any:
    """Return the colour of text, which is black unless the user's style changes it."""
    return rcParams["text.color"]


class Style:
    """The colour, line and marker of each run and reference, which are the same in all of a study's
    figures. Make it under the rcParams of `settings`.

    `together` are groups of runs that share a panel, and get different colours while there are
    enough. `marked` adds a mark to the name of a run that never learned. A `caveat` stands above
    every figure.
    """

    def __init__(
        self,
        names: DisplayNames,
        runs: Sequence[str] = (),
        together: Sequence[Collection[str]] = (),
        references: Iterable[str] = (),
        marked: Callable[[str], str] = str,
        caveat: str = "",
    ) -> None:
        self.names, self.marked, self.caveat = names, marked, caveat
        self.colours = rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
        self._runs: dict[str, int] = {}
        count = len(self.colours)
        for run in runs:
            near = {other for group in together if run in group for other in group}
            used = [self._runs[other] % count for other in near & self._runs.keys()]
            free = set(range(len(runs) + count)) - set(self._runs.values())
            self._runs[run] = min((used.count(n % count), n) for n in free)[1]
        self._references = {CEILING: ("|", "-", ink()), **_REFERENCES}
        self._spares = 0
        for name in references:
            self.reference(name)

    def reference(self, name: str) -> tuple[str, str, str]:
        """Return a reference's marker, line style and colour. An unknown name takes the next spare
        ones."""
        if name not in self._references:
            choices = _SPARE_MARKS, ("--", "-."), _SPARE_COLOURS
            mark, dash, colour = (spares[self._spares % len(spares)] for spares in choices)
            self._references[name], self._spares = (mark, dash, colour), self._spares + 1
        return self._references[name]

    def looks(self, names: Iterable[str]) -> dict[str, Look]:
        """Return the keyword arguments of each name's curve. A name of neither a run nor a
        reference takes the first look that is unused."""
        names = list(dict.fromkeys(names))
        taken = {self._runs[name] for name in names if name in self._runs}
        left = (number for number in itertools.count() if number not in taken)
        looks: dict[str, Look] = {}
        for name in names:
            kind = name if name in self._references else name.partition(" of ")[0]
            if name not in self._runs and kind in self._references:
                _, dash, colour = self._references[kind]
                marker = MARKERS[
                    sum(earlier.startswith(f"{kind} of ") for earlier in looks) % len(MARKERS)
                ]
            else:
                number = self._runs[name] if name in self._runs else next(left)
                rounds, place = divmod(number, len(self.colours))
                dash, colour = DASHES[rounds % len(DASHES)], self.colours[place]
                marker = MARKERS[rounds % len(MARKERS)]
            size = rcParams["lines.markersize"] / 2
            looks[name] = {"color": colour, "ls": dash, "marker": marker, "markersize": size}
        return looks

    def text(self, label: str, inches: float = 0) -> str:
        """Put the display names into `label`, escape it for matplotlib, and wrap it to `inches`."""
        escaped = DisplayNames.latex if rcParams["text.usetex"] else DisplayNames.mathtext
        pieces = self.names.pieces(label)
        if inches:
            pieces = _wrapped(pieces, max(8, int(inches / character_inches())))
        for index in range(0, len(pieces), 2):
            lines = pieces[index].split("\n")
            pieces[index] = "\n".join(escaped(NO_NAMES, line) for line in lines)
        return "$".join(pieces)


def _wrapped(pieces: list[str], width: int) -> list[str]:
    """Wrap `pieces`, which are text and maths in turn, with line breaks in the text alone. While
    the lines are broken, a word of about the same length stands in for each piece of maths."""
    stand_ins = list(pieces)
    for index in range(1, len(pieces), 2):
        stand_ins[index] = STAND_IN * max(1, len(unicode_maths(pieces[index]))) + STAND_IN_END
    lines = [
        line
        for given in "".join(stand_ins).splitlines()
        for line in textwrap.wrap(
            given, width, break_long_words=len(pieces) == 1, break_on_hyphens=False
        )
    ]
    wrapped = list(pieces)
    wrapped[::2] = "\n".join(lines).replace(STAND_IN, "").split(STAND_IN_END, len(pieces) // 2)
    return wrapped


def character_inches() -> float:
    """Return the width of a typical character in the current font."""
    return float(0.56 * rcParams["font.size"] / 72)


def line_inches() -> float:
    """Return the height of a line of text in the current font."""
    return float(1.45 * rcParams["font.size"] / 72)
