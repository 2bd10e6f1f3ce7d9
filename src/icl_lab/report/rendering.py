"""Rendering figures as PDF and SVG, here or in other processes."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from icl_lab.analyses.charts import Chart
from icl_lab.report import svg
from icl_lab.report.drawing import Drawing, draw_chart
from icl_lab.report.figures.style import Style


@dataclass(frozen=True)
class RenderedFigure:
    """A figure as a PDF for export, and as an SVG for the page."""

    suffix: str
    caption: str
    inches: float
    pdf: bytes
    source: str  # a data URL
    words: str  # all the text in the figure


def render_figures(drawings: Iterator[Drawing], rc: Mapping[Any, Any]) -> list[RenderedFigure]:
    """Render `drawings` with the rcParams `rc`. They are a lazy iterator, so they are drawn under
    `rc` too."""
    saved = []
    with rc_context(dict(rc)), warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the page's text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for drawing in drawings:
            box = _laid_out(drawing.figure)
            pdf = _as_bytes(drawing.figure, box, "pdf", CreationDate=None)
            image = _as_bytes(drawing.figure, box, "svg", Date=None).decode()
            shown = svg.data_url(image), svg.words(image)
            saved.append(RenderedFigure(drawing.suffix, drawing.caption, box.width, pdf, *shown))
    return saved


class ChartQueue:
    """Charts that wait to be rendered. Any `helpers` take them from the front meanwhile, and
    `finish` renders the rest from the back. A chart may hold a function that cannot be sent, or
    that needs a plug-in which helpers lack. `finish` renders such a chart too."""

    def __init__(self, style: Style, rc: Mapping[Any, Any], helpers: Executor | None) -> None:
        self.style, self.rc, self.helpers = style, rc, helpers
        self.queued: list[tuple[str, Chart, Future[list[RenderedFigure]]]] = []

    def add(self, group: str, charts: Iterable[Chart]) -> None:
        for chart in charts:
            future: Future[list[RenderedFigure]] = Future()
            if self.helpers:  # they need `rc`, since a style may have been set in Python
                with suppress(Exception):
                    sent = cloudpickle.dumps((chart, self.style, self.rc))
                    future = self.helpers.submit(_render_sent, sent)
            self.queued.append((group, chart, future))

    def finish(self) -> dict[str, list[RenderedFigure]]:
        """Return each group's figures, in the order in which they were added."""
        own = {
            future: _render_chart(chart, self.style, self.rc)
            for _, chart, future in reversed(self.queued)
            if future.cancel()
        }
        figures: dict[str, list[RenderedFigure]] = {}
        for group, chart, future in self.queued:
            if future not in own and future.exception():  # a chart that is at fault raises again
                own[future] = _render_chart(chart, self.style, self.rc)
            figures.setdefault(group, []).extend(own[future] if future in own else future.result())
        return figures


def warm_up() -> None:
    """Do nothing. A helper that is sent this loads the modules that rendering needs."""


def _render_chart(chart: Chart, style: Style, rc: Mapping[Any, Any]) -> list[RenderedFigure]:
    return render_figures(map(draw_chart, [chart], [style]), rc)


def _render_sent(sent: bytes) -> list[RenderedFigure]:
    return _render_chart(*cloudpickle.loads(sent))


def _laid_out(figure: Figure) -> Bbox:
    """Fix a figure's layout and return its bounding box. That is the slow part of rendering, so it
    is done once for both formats."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.03)


def _as_bytes(figure: Figure, box: Bbox, kind: str, **metadata: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata, bbox_inches=box)
    return buffer.getvalue()
