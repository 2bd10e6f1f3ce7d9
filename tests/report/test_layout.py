"""Long names and many panels stay readable."""

from itertools import pairwise

import pandas as pd
import pytest
from matplotlib import rc_context

from icl_lab.analyses.attention import Attention
from icl_lab.analyses.charts import Dots, Experiment, Panel
from icl_lab.core.metrics import ACCURACY
from icl_lab.report.figures import dots, heatmaps
from icl_lab.report.figures.style import Style, settings
from icl_lab.report.names import NO_NAMES
from icl_lab.studies.study_file import read_study


@pytest.mark.parametrize(
    ("layers", "heads", "rows"),
    [(4, 4, [4] * 4), (2, 2, [2, 2]), (2, 8, [8, 8]), (1, 4, [4]), (2, 9, [9, 9])],
)
def test_attention_has_layers_down_and_heads_across(layers, heads, rows):
    sites = [f"layers.{layer}" for layer in range(layers)]
    cells = pd.MultiIndex.from_product(
        [sites, range(heads), [0, 1], [0, 1]], names=["site", "head", "token", "seen"]
    )
    scores = cells.to_frame(index=False).assign(weight=0.5)
    if layers == 4:  # named tokens need wider panels, which no longer fit a page
        scores = pd.concat(scores.assign(token=n, seen=n)[::4] for n in range(20)).assign(shown=7)
    (chart,) = Attention().charts(Experiment(scores[:0], scores[:0], {"run": scores}, {}, (), str))
    with rc_context(settings()):
        figure = heatmaps.draw(chart, Style(NO_NAMES))
        if heads == 8:  # the narrowest panels. Matplotlib warns if their labels leave them no room
            figure.get_layout_engine().execute(figure)
    panels = figure.axes[:-1]  # the last is the colour bar
    by_row = {}
    for axes in panels:
        by_row.setdefault(axes.get_subplotspec().rowspan.start, []).append(axes.get_title().split())
    assert [len(titles) for titles in by_row.values()] == rows
    assert all(len({title[0] for title in titles}) == 1 for titles in by_row.values())


def test_long_names_do_not_overprint():
    names = [f"start_from={'/a/long/path' * 14}/{number}" for number in range(4)]
    results = pd.DataFrame({"predictor": names}).assign(
        value=0.5, ci_low=0.4, ci_high=0.6, declared=[ACCURACY] * 4, published=[()] * 4, flag=""
    )
    with rc_context(settings()):
        figure = dots.draw(Dots("", [Panel("LC", results)]), Style(NO_NAMES, names))
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 4
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


def test_a_long_swept_list_is_named_by_its_place_and_kept_whole_in_the_results():
    tasks = [[a, b] for a in range(9) for b in range(9)]
    sweep = {"data.tasks": [tasks[:2], tasks[:40]], "model.width": [32]}
    members = read_study({"base": {"data": {"kind": "arithmetic"}}, "sweep": sweep}).members
    assert [member.name for member in members] == ["tasks=#1 width=32", "tasks=#2 width=32"]
    assert members[0].swept["data.tasks"] == "0+0+0+1"
    short = read_study({"sweep": {"data.families": [["LC"], ["LC", "CC"]]}}).members
    assert [member.name for member in short] == ["families=LC", "families=LC+CC"]
