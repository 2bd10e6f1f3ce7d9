"""What stands side by side was scored on the same prompts, or says otherwise."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest
import torch
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg

import icl_lab
from icl_lab.report.figures import layout, style
from icl_lab.report.names import NO_NAMES

REGRESSION = {
    "data": {"kind": "regression", "dim": 3},
    "model": {"width": 2, "layers": 1},
    "train": {"steps": 1, "validation_contexts": 2},
}


def test_cheap_references_take_every_context(run_study):
    analysis = {"kind": "error", "lengths": [0], "references": ["zero", "ceiling", "network"]}
    assert run_study({"base": REGRESSION, "analyses": {"e": analysis}})[0] == 0
    errors = pd.read_csv("out/results.csv").query("metric == 'error'").set_index("predictor")
    assert dict(errors["n"]) == {"base": 1000, "zero": 1000, "ceiling": 1000, "network": 200}
    assert errors["ci_low"]["zero"] < 1 < errors["ci_high"]["zero"]


def test_cheap_references_are_limited_on_request(run_study):
    analysis = {"references": ["majority"], "contexts": 8, "reference_contexts": 5}
    for is_limited, contexts in ((True, 5), (False, 8)):
        run_study({"analyses.accuracy": analysis | {"limit_all_references": is_limited}})
        assert set(icl_lab.Results("out").table.query("predictor == 'majority'")["n"]) == {contexts}


def test_a_costly_reference_shows_its_own_count_and_band(run_study):
    sizes = {"contexts": 6, "queries": 4, "reference_contexts": 2, "references": ["ceiling"]}
    analyses = {"a": {"kind": "accuracy"} | sizes}
    analyses["c"] = {"kind": "context_length", "lengths": [1, 2]} | sizes
    table = {"where": {"experiment": "a", "metric": "accuracy"}, "rows": {"r": {}}}
    assert (
        run_study({"analyses": analyses, "tables": {"t": table | {"columns": {"c": {}}}}})[0] == 0
    )
    assert all("n = 2" in Path(f"out/tables/{name}.tex").read_text() for name in ("t", "a-results"))

    results = icl_lab.Results("out")
    figures = results.figures()
    for name in "ac":
        note = figures[name].legends[0].get_title().get_text()
        assert note == "ceiling: 2 contexts, where the models have 6"
    assert len(figures["c"].axes[0].collections) == 2  # the model's band, and the ceiling's
    assert set(results.table.query("against == 'ceiling'")["n"]) == {2}


@pytest.mark.parametrize("kind", ["accuracy", "mixture", "mine"])
def test_unanswered_queries_are_a_result_and_flag_the_others(run_study, kind):
    @icl_lab.predictor
    def patchy(x, y, queries):
        return torch.where(torch.arange(len(queries)) < 3, torch.nan, 0.9)

    @icl_lab.analysis
    def mine(predictor, prompts):
        answers = predictor.predict(prompts.x, prompts.y, prompts.queries)
        return {"right": (answers.predictions == prompts.targets).float().mean(1)}

    changes = {"analyses.accuracy": {"kind": kind, "references": ["patchy", "majority"]}}
    assert run_study(changes)[0] == 0
    results = pd.read_csv("out/results.csv")
    shares = results.query("metric == 'unanswered'")
    assert set(shares["predictor"]) == {"patchy"}
    assert list(shares["value"]) == pytest.approx([0.3] * len(shares))
    flags = (
        results.query("metric != 'unanswered'")
        .replace({"flag": {math.nan: ""}})
        .groupby("predictor")["flag"]
        .unique()
    )
    assert (list(flags["patchy"]), list(flags["majority"])) == (
        ["left some queries unanswered"],
        [""],
    )
    assert "which count as wrong" in Path("out/report.html").read_text("utf-8")


def test_a_users_unanswered_sums_are_counted(run_study):
    @icl_lab.predictor
    def silent(x, y, queries):
        return [torch.nan]

    base = REGRESSION | {"data": {"kind": "arithmetic", "digits": 1}, "model": {"width": 8}}
    analysis = {"kind": "exact_match", "contexts": 4, "references": ["silent"]}
    assert run_study({"base": base, "analyses": {"e": analysis}})[0] == 0
    found = pd.read_csv("out/results.csv").query("predictor == 'silent'")
    assert dict(zip(found["metric"], found["value"], strict=True)) == {
        "accuracy": 0,
        "unanswered": 1,
    }


@pytest.mark.parametrize("size", [1, 1e3, 1e6, 1e9, 1e14])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_posterior_mean_is_exact_up_to_the_largest_numbers(icl, size, copies):
    """With one point x, seen n times, it is n y (x·q) / (n |x|² + noise²)."""
    Path("run.yaml").write_text("data: {kind: regression, dim: 2, noise: 0.01}")
    x, y, queries = [5 * size, 7 * size], 3 * size, [[7, -5], [2, -1]]
    expected = [
        copies * y * (x[0] * a + x[1] * b) / (copies * (x[0] ** 2 + x[1] ** 2) + 1e-4)
        for a, b in queries
    ]
    found = icl_lab.load("bayes:run.yaml").predict([x] * copies, [y] * copies, queries)
    assert found.predictions.tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("size", [1, 1e5, 2**45])
def test_the_evidence_still_weighs_supports_among_large_numbers(icl, size):
    """Either weight fits: w = 1 on the first coordinate, or w = 1/2 on the second."""
    Path("run.yaml").write_text("data: {kind: regression, families: [sparse], dim: 2, sparsity: 1}")
    found = icl_lab.load("bayes:run.yaml").predict([[size, 2 * size]], [size], [[1, 0]])
    first, second = torch.tensor([-1 / 2, -1 / 8]).exp() * torch.tensor([1, 1 / 2])
    assert float(found.predictions) == pytest.approx(float(first / (first + second)), abs=1e-5)


def test_a_run_looks_the_same_in_every_figure():
    runs = [f"run {number}" for number in range(100)]
    looks = style.Style(NO_NAMES, runs).looks
    everyone = looks(runs)
    assert looks(["other", "run 9", "run 0"])["run 9"] == everyone["run 9"]
    assert len({str(look) for look in everyone.values()}) == len(runs)


def test_a_long_legend_leaves_the_plot_alone():
    heights = []
    for count in (2, 40):
        with rc_context(style.settings()):
            figure, (axes,) = layout.panels(1)
            plain = style.Style(NO_NAMES)
            layout.legend(
                figure, plain, plain.looks(f"a run with lr=0.{n:03}" for n in range(count))
            )
        FigureCanvasAgg(figure).draw()
        assert not figure.legends[0].get_window_extent().overlaps(axes.get_window_extent())
        heights.append(axes.get_window_extent().height)
    assert heights[1] == pytest.approx(heights[0], rel=0.15)


def test_labels_may_be_true_and_false(icl):
    Path("p.jsonl").write_text('{"x": [[1], [2], [3]], "y": [true, true, false], "queries": [[1]]}')
    assert json.loads(icl("predict", "majority", "p.jsonl")[1])["probabilities"] == [
        pytest.approx(0.6)
    ]


@pytest.mark.parametrize("text", ['[{"x": []}]', '[\n{"x": []}\n]', "x,y\n1,0"])
def test_another_form_of_file_is_told_of_json_lines(icl, text):
    Path("p.jsonl").write_text(text)
    code, _, messages = icl("predict", "majority", "p.jsonl")
    assert (code, "JSON Lines" in messages) == (2, True)
