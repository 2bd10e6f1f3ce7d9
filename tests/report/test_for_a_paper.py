"""Display names, the user's style, single panels and the main tables."""

import re

import pytest
from matplotlib import rc_context
from matplotlib.colors import to_hex

import icl_lab
from icl_lab.report.figures.style import Style, character_inches
from icl_lab.report.names import DisplayNames

NAMES = {"plain": r"$\alpha = 1$ model", "R": "threshold"}


def line_of(panel, name):
    (line,) = (line for line in panel.lines if line.get_label() == name)
    return line


def test_a_name_replaces_only_a_whole_part_of_a_label():
    names = DisplayNames({"loss": r"$\lambda_1$ & more", "LC": "linear"})
    assert names.plain("log loss") == "log loss"
    assert names.plain("loss on LC (%)") == "λ₁ & more on linear (%)"
    assert names.latex("loss, $5") == r"$\lambda_1$ \& more, \$5"


def test_a_long_label_breaks_between_words_and_never_in_its_maths():
    style = Style(DisplayNames({"run": r"rate $\alpha + \beta$ of the slow model"}))
    lines = style.text("run, $5", 12 * character_inches()).splitlines()
    assert lines == [r"rate $\alpha + \beta$", "of the slow", r"model, \$5"]


def test_the_main_table_has_display_names_and_the_csv_files_do_not(stored, icl, blank_figures):
    folder = stored("accuracy", names=NAMES)
    assert icl("report", folder)[0] == 0
    assert "<th>α = 1 model" in (folder / "report.html").read_text("utf-8")
    assert "alpha" not in (folder / "results.csv").read_text()

    table = (folder / "tables/accuracy-main.tex").read_text()
    assert r"\label{tab:accuracy-main}" in table
    assert "threshold" in table
    rows = [line for line in table.splitlines() if line.startswith(NAMES["plain"])]
    shown = re.findall(r"\d+\.\d\b", " ".join(rows))
    own = icl_lab.Results(folder).table.query("predictor == 'plain' and metric == 'accuracy'")
    expected = 100 * own[["value", "ci_low", "ci_high"]].to_numpy().ravel()
    assert list(map(float, shown)) == pytest.approx(expected, abs=0.0501)


def test_a_single_panel_has_a_columns_width_and_named_lines(stored):
    results = icl_lab.Results(stored("accuracy", names=NAMES))
    figure = results.figures(panels=True)["accuracy/R"]
    (panel,) = figure.axes
    assert (figure.get_figwidth(), panel.get_title()) == (3.3, "threshold")
    own = results.table.query("predictor == 'plain' and metric == 'accuracy' and family == 'R'")
    assert line_of(panel, NAMES["plain"]).get_ydata() == pytest.approx(
        100 * own["value"].to_numpy()
    )


def test_figures_follow_the_users_style_and_a_run_keeps_its_colour(stored):
    results = icl_lab.Results(stored("accuracy", "labels"))
    colours = ["#110000", "#220000", "#330000"]
    with rc_context({"font.size": 11, "axes.prop_cycle": f"cycler(color={colours})"}):
        figures = results.figures()
    assert figures["accuracy"].axes[0].xaxis.label.get_fontsize() == 11
    assert not figures["accuracy"].axes[0].xaxis.get_gridlines()[0].get_visible()
    lines = [line for one in figures.values() for panel in one.axes for line in panel.lines]
    for run, colour in zip(["plain", "blended", "unordered"], colours, strict=True):
        assert {to_hex(line.get_color()) for line in lines if line.get_label() == run} == {colour}


def test_the_opening_figure_draws_the_results_of_the_opening_sentences(stored):
    results = icl_lab.Results(stored("accuracy", "context_length"))
    panel = results.figures()["summary"].axes[-1]
    rows = results.table.query("experiment == 'context_length' and metric == 'accuracy'")
    models = rows[rows["reference_for"].isna()]
    assert len(models)
    for run, own in models.groupby("predictor"):
        assert list(line_of(panel, run).get_xdata()) == list(own["context_points"])
        assert line_of(panel, run).get_ydata() == pytest.approx(100 * own["value"].to_numpy())
