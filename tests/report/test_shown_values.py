"""What the figures, the LaTeX tables and the page show, against results.csv.

Each is read as a person reads it: by its titles, ticks, legend and headings.
"""

import html
import io
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color

import icl_lab

STUDIES = Path(__file__).parent.parent / "release/0.1.0/studies"
ESTIMATE = ["value", "ci_low", "ci_high"]
NUMBER = r"-?\d+\.?\d*(?:e[-+]\d+)?"


@cache
def figures_of(study):
    return icl_lab.Results(STUDIES / study).figures()


@cache
def results_of(study):
    return pd.read_csv(io.StringIO(icl_lab.Results(STUDIES / study).table.to_csv(index=False)))


def shown_and_stored(path, **where):
    """The figure STUDY/NAME, and those results of its experiment that `where` picks."""
    study, name = path.split("/")
    rows = results_of(study)
    for column, values in (where | {"experiment": name.split("-")[0]}).items():
        rows = rows[rows[column].isin(np.atleast_1d(values))]
    assert len(rows)
    return figures_of(study)[name], rows


def estimates(rows):
    """Values and the ends of their intervals, with shares in percent."""
    is_share = ~rows["metric"].isin(["log_loss", "error"]).to_numpy()
    return rows[ESTIMATE].to_numpy() * np.where(is_share, 100, 1)[:, None]


def panel_of(figure, title):
    return next(panel for panel in figure.axes if title in panel.get_title())


def lines_named(figure, panel, name):
    """The panel's lines that look like the legend's entry `name`."""
    (legend,) = figure.legends
    names = [text.get_text().removesuffix(" †") for text in legend.get_texts()]
    key = legend.legend_handles[names.index(name)]
    return [
        line
        for line in panel.lines
        if same_color(line.get_color(), key.get_color())
        and line.get_linestyle() == key.get_linestyle()
        and key.get_marker() in ("None", line.get_marker())
    ]


def read_curve(figure, panel, name):
    """A row for each point of a model's curve: x, y, and the two ends of its band."""
    (line,) = (line for line in lines_named(figure, panel, name) if line.get_marker() == "o")
    band = next(  # the ideal learner's comes later, in its run's colour
        band for band in panel.collections if same_color(band.get_facecolor()[0, :3], line.get_c())
    )
    outline = np.concatenate([path.vertices for path in band.get_paths()])
    ends = [outline[outline[:, 0] == x, 1] for x in line.get_xdata()]
    return np.column_stack([line.get_xydata(), list(map(min, ends)), list(map(max, ends))])


def row_names(figure):
    labels = figure.axes[0].get_yticklabels()
    return {label.get_position()[1]: label.get_text().removesuffix(" †") for label in labels}


def read_dots(figure, panel):
    """By the name of its row, each dot and the two ends of its bar."""
    bars = {bar[0, 1]: bar[:, 0] for bar in panel.collections[0].get_segments()}
    dots = [line.get_xydata()[0] for line in panel.lines if line.get_marker() == "o"]
    return {row_names(figure)[y]: [x, *bars[y]] for x, y in dots}


def assert_close(found, expected):
    np.testing.assert_allclose(found, np.asarray(expected, float), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("path", "place", "x", "where"),
    [
        ("classes/accuracy", 0, "100 * flip", {"metric": "accuracy"}),
        ("classes/context_length", 0, "context_points", {"metric": "accuracy"}),
        ("classes/context_length", 1, "context_points", {"metric": "log_loss"}),
        ("classes/context_length-distance", 2, "context_points", {"against": "selector"}),
        ("classes/over_training", 0, "step", {"metric": "accuracy"}),
        ("classes/ambiguity", 0, "replaced", {"metric": "share_choosing_LC"}),
        ("numbers/error-linear", 0, "context_points", {"metric": "error", "family": "linear"}),
        ("numbers/shifts-sparse", 6, "context_points", {"metric": "error", "shift": "skewed"}),
        (
            "sums/probe-layers",
            1,
            "layer",
            {"metric": "probe_accuracy", "state": "mean", "split": "all"},
        ),
    ],
)
def test_a_curve_and_its_band_are_the_models_results(path, place, x, where):
    figure, rows = shown_and_stored(path, **where)
    models = rows[rows["reference_for"].isna()]
    assert len(models)
    for model, own in models.assign(x=models.eval(x)).sort_values("x").groupby("predictor"):
        found = read_curve(figure, figure.axes[place], model)
        assert_close(found, np.column_stack([own["x"], estimates(own)]))


@pytest.mark.parametrize(
    ("path", "where"),
    [
        ("classes/context_length", {"metric": "accuracy"}),
        ("numbers/error-linear", {"metric": "error", "family": "linear"}),
    ],
)
def test_a_references_line_is_its_own_results(path, where):
    figure, rows = shown_and_stored(path, **where)
    references = rows.dropna(subset="reference_for").query(
        "predictor != 'ideal'"
    )  # its run's colour
    assert references["predictor"].nunique() >= 3
    for reference, own in references.groupby("predictor"):
        (line,) = lines_named(figure, figure.axes[0], reference)
        assert_close(line.get_xdata(), own["context_points"])
        assert_close(line.get_ydata(), estimates(own)[:, 0])


@pytest.mark.parametrize(
    ("path", "title", "where"),
    [
        ("classes/patching-plain", "CC", {"predictor": "plain", "family": "CC"}),
        ("sums/patching-decoder", "held out", {"predictor": "decoder", "split": "held out"}),
    ],
)
def test_patching_has_a_curve_for_each_set_of_tokens(path, title, where):
    figure, rows = shown_and_stored(path, metric="follows_donor", **where)
    for tokens, own in rows.groupby("tokens"):
        found = read_curve(figure, panel_of(figure, title), f"patched: {tokens}")
        assert_close(found, np.column_stack([own["layer"], estimates(own)]))


@pytest.mark.parametrize(
    ("path", "by", "where"),
    [
        ("classes/baselines", "family", {"metric": "accuracy"}),
        ("classes/labels-LC", "labels", {"metric": "accuracy"}),
        ("classes/mixture", "category", {"metric": "share_of_contexts"}),
        ("classes/head_groups-CC", "group", {"metric": "accuracy_drop", "family": "CC"}),
        ("sums/exact_match", "split", {"split": ["validation", "test"]}),
        ("sums/mistakes", "category", {}),
        ("plugins/accuracy", "family", {"metric": "accuracy"}),
    ],
)
def test_dots_their_bars_and_the_references_marks_are_the_results(path, by, where):
    figure, rows = shown_and_stored(path, **where)
    panels = {panel.get_title().replace("\n", " "): panel for panel in figure.axes}
    for title, part in rows.query("predictor != 'ideal at 0.1'").groupby(by):  # only in the tables
        models = part[part["reference_for"].isna()]
        dots = read_dots(figure, panels[title])
        assert set(dots) == set(models["predictor"])
        assert_close([dots[name] for name in models["predictor"]], estimates(models))
        for reference, own in part.dropna(subset="reference_for").groupby("predictor"):
            (marks,) = lines_named(figure, panels[title], reference)
            found = {row_names(figure)[y]: x for x, y in marks.get_xydata()}
            assert_close([found[run] for run in own["reference_for"]], estimates(own)[:, 0])


@pytest.mark.parametrize(
    "path", ["classes/heads-plain-seed0", "classes/mean_heads-unordered-seed0"]
)
def test_a_heat_map_of_heads_has_layers_down_and_heads_across(path):
    figure, rows = shown_and_stored(path, metric="accuracy_drop", family="LC")
    panel = panel_of(figure, "LC")
    expected = 100 * rows.pivot(index="layer", columns="head", values="value").to_numpy()
    assert not np.allclose(expected, expected.T)
    assert_close(panel.images[0].get_array(), expected)
    written = {text.get_position()[::-1]: number(text.get_text()) for text in panel.texts}
    assert written == pytest.approx(dict(np.ndenumerate(expected)), abs=0.0501)


def test_the_task_map_has_a_down_and_b_across():
    figure, rows = shown_and_stored("sums/task_map", predictor="encoder")
    panel = panel_of(figure, "encoder")
    down, across = panel.get_yticklabels(), panel.get_xticklabels()
    tasks = [f"[{a.get_text()}, {b.get_text()}]" for a in down for b in across]
    assert_close(panel.images[0].get_array().ravel(), 100 * rows.set_index("task")["value"][tasks])


def test_a_confusion_matrix_has_true_tasks_down_and_read_ones_across():
    figure, rows = shown_and_stored("sums/probe-confusion", predictor="decoder")
    scores = pd.read_csv(STUDIES / "sums" / rows["scores"].iloc[0])
    scores = scores.query("state == 'eos' and layer == layer.max()")
    tasks = sorted({*scores["task"], *scores["read"]})
    expected = [
        [100 * (scores["read"][scores["task"] == true] == read).mean() for read in tasks]
        for true in tasks
    ]
    assert_close(panel_of(figure, "decoder").images[0].get_array(), expected)


def test_a_training_curve_is_the_runs_validation():
    _, rows = shown_and_stored("classes/accuracy", predictor="plain")
    metrics = pd.read_csv(STUDIES / "classes" / rows["run"].iloc[0] / "metrics.csv")
    own = metrics.query("metric == 'accuracy' and on == 'CC'")
    figure = figures_of("classes")["training-LC-CC-paired"]
    found = read_curve(figure, panel_of(figure, "CC"), "plain")
    assert_close(found, np.column_stack([own["step"], estimates(own)]))


def test_several_seeds_are_shown_as_their_mean(tiny_keys, tmp_path, blank_figures):
    analysis = {"kind": "accuracy", "families": ["LC"], "contexts": 20, "references": []}
    study = {"base": tiny_keys, "sweep": {"seed": [0, 1, 2]}, "analyses": [analysis]}
    figure = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True).figures()["accuracy"]
    seeds = 100 * pd.read_csv(tmp_path / "out/results.csv").query("metric == 'accuracy'")["value"]
    assert seeds.nunique() == 3
    dot = read_dots(figure, figure.axes[0])["base"]
    assert dot[0] == pytest.approx(seeds.mean())
    for tables in (tables_in_latex, tables_in_page):
        ((_, (headings, row)),) = tables(tmp_path / "out")
        assert_rounds_to(row[headings.index("accuracy (%)")], np.array(dot) / 100, 100)


@pytest.mark.slow
def test_runs_that_differ_in_operand_length_alone_make_one_curve(
    tiny_keys, tmp_path, blank_figures
):
    data = {"kind": "arithmetic", "coefficients": [[0, 1], [0]], "shots": 1}
    runs = {
        "long": {"data": {"digits": 2, "curriculum_steps": 2}, "train": {"steps": 12}},
        "short": {"data": {"digits": 1}, "train": {"steps": 16}},
        "other model": {"data": {"digits": 3}, "model": {"layout": "symbols"}},
    }
    analysis = {"kind": "exact_match", "contexts": 50, "references": []}
    train = tiny_keys["train"] | {"lr": 0.05, "warmup_steps": 0}
    base = tiny_keys | {"data": data, "train": train}
    study = {"base": base, "runs": runs, "analyses": [analysis]}
    results = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True)
    figure, rows = results.figures()["exact_match-digits"], results.table.set_index("predictor")
    rows = rows.query("metric == 'accuracy'").loc[["short", "long"]]
    assert rows["value"].nunique() == 2
    found = read_curve(figure, figure.axes[0], "validation")
    assert_close(found, np.column_stack([[1, 2], estimates(rows)]))


def number(text):
    return float(text.replace("−", "-").replace(",", ""))


def tables_in_latex(folder):
    """Each as a list of rows of plain text, the headings first. A file may hold several parts."""
    for path in folder.glob("tables/*-results*.tex"):
        for body in re.findall(r"\\toprule\n(.*?)\\bottomrule", path.read_text(), re.DOTALL):
            lines = body.replace("\\midrule\n", "").splitlines()
            rows = [list(map(without_latex, line.split(" & "))) for line in lines]
            yield path.stem.partition("-results")[0], rows


def without_latex(cell):
    layout = r"\\(begin|end)\{tabular\}(\[t\]\{@\{\}r@\{\}\})?|\\parbox\[t\]\{.*?pt\}"
    cell = re.sub(r"\\[a-z]+|[{}$\\]", "", re.sub(layout, "", cell))
    return " ".join(cell.split())


def tables_in_page(folder):
    experiments = (folder / "report.html").read_text().partition('<h2 id="experiments">')[2]
    for section in experiments.split('<h3 id="experiment-')[1:]:
        for table in re.findall('<table class="numbers">(.*?)</table>', section, re.DOTALL):
            rows = [
                [
                    html.unescape(re.sub("<.*?>", "", cell)).replace("−", "-").strip()
                    for cell in re.split(r"<t[hd]\b.*?>", row)[1:]
                ]
                for row in table.split("<tr>")[1:]
            ]
            yield section.partition('"')[0], rows


def cells_of(experiment, table, results):
    """Each cell's text and unit, with the results that its row and column name."""
    headings, *rows = table
    keys = [heading.split(" (")[0].replace(" ", "_") for heading in headings]
    results = results[results["experiment"] == experiment]
    metrics = set(results["metric"])
    first_metric = next(place for place, key in enumerate(keys) if key in metrics)
    by_name = dict(iter(results.groupby(results["predictor"].str.replace("_", " "))))
    for row in rows:
        label, _, note = row[0].partition(" (")
        name, _, runs = label.partition(" of ")
        named = by_name[name.replace("_", " ")]
        if runs:
            named = named[named["reference_for"].isin(runs.split(", "))]
        for key, label in zip(keys[1:first_metric], row[1:], strict=False):
            named = named[named[key] == (number(label) if named[key].dtype == float else label)]
        for heading, metric, cell in list(zip(headings, keys, row, strict=True))[first_metric:]:
            if cell:
                unit = 100 if "(%)" in heading else 1
                yield f"{cell} {note}".strip(), unit, named[named["metric"] == metric]


def assert_rounds_to(cell, estimate, unit):
    """A percentage has one decimal, and any other number three decimals or three figures."""
    shown = list(map(number, re.findall(NUMBER, cell)))
    rounding = {"abs": 0.0501} if unit == 100 else {"abs": 0.000501, "rel": 0.00501}
    assert shown == pytest.approx(list(unit * estimate[np.isfinite(estimate)]), **rounding), cell


@pytest.mark.parametrize("study", ["classes", "numbers", "sums", "plugins"])
@pytest.mark.slow
def test_every_result_is_in_a_table_and_every_cell_is_a_result(study, icl, blank_figures):
    folder = shutil.copytree(STUDIES / study, Path(study))
    assert icl("report", folder)[0] == 0
    results = pd.read_csv(folder / "results.csv")
    for tables in (tables_in_latex, tables_in_page):
        shown = set()
        for experiment, table in tables(folder):
            for cell, unit, named in cells_of(experiment, table, results):
                assert len(named), (experiment, cell)
                shown.update(named.index)
                numbers, _, count = cell.partition("n = ")
                assert not count or set(named["n"]) == {number(count.rstrip(")"))}
                for estimate in named[ESTIMATE].to_numpy():
                    assert_rounds_to(numbers, estimate, unit)
        assert shown == set(results.index)


def test_a_legend_marks_a_run_that_never_learned():
    (legend,) = figures_of("sums")["probe-layers"].legends
    assert "decoder †" in [text.get_text() for text in legend.get_texts()]
