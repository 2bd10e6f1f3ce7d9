import re
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.config.files import to_yaml


@pytest.mark.parametrize("width", [400, 1200])
def test_the_report_opens_whole_with_no_network(smoke, in_browser, width):
    page = in_browser(smoke / "report.html", width)
    assert len(page["images"]) == len(list(smoke.glob("figures/*.pdf"))) > 20
    assert all(page["images"])
    assert all(
        address.startswith("data:") or address in page["ids"] for address in page["addresses"]
    )
    assert (page["overflow"], page["published"]) == (0, 92)
    assert "too small to mean anything" in page["text"]
    assert re.search(r"train\.steps\s+300,000\s+6", page["text"])


def test_a_table_has_a_mean_and_its_interval_in_a_cell_and_references_as_rows(smoke):
    results = pd.read_csv(smoke / "results.csv").query("experiment == 'seen' and family == 'CC'")
    own = results.query("paper_cell == 'blended.table2.vanilla.CC'")
    beside = results.query("reference_for == 's1-vanilla' and metric == 'accuracy'")
    assert list(beside["predictor"]) == ["ceiling", "ideal", "selector", "majority"]
    table = (smoke / "tables/table2.tex").read_text()
    assert r"\label{tab:table2}" in table
    for name, result in zip(
        ["vanilla", *beside["predictor"]], [*own.iloc, *beside.iloc], strict=True
    ):
        cell = next(line for line in table.splitlines() if line.startswith(name)).split(" & ")[2]
        expected = [f"{100 * result[key]:.1f}" for key in ("value", "ci_low", "ci_high")]
        assert re.findall(r"[\d.]+", cell) == expected
    gap = f"{100 * own['value'].iloc[0] - 95.65:+.1f}".replace("-", "−")
    assert f"paper 95.65 ({gap})" in (smoke / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("blank_figures")
def test_a_training_curve_stands_beside_its_own_references_alone(tiny_keys, tmp_path):
    runs = {name: {"data": {"families": [name]}} for name in ("LC", "R")}
    analysis = {"kind": "accuracy", "families": ["R"], "contexts": 4, "references": ["selector"]}
    study = {"base": tiny_keys, "runs": runs, "analyses": [analysis]}
    results = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True)
    (figure,) = (one for name, one in results.figures().items() if name.startswith("training"))
    (panel,) = (panel for panel in figure.axes if panel.get_title() == "R")
    levels = [line.get_ydata()[0] for line in panel.lines if line.get_linestyle() == "-."]
    own = results.table.query("reference_for == 'R' and metric == 'accuracy'")
    assert levels == pytest.approx(list(100 * own["value"]))


def test_a_users_text_stays_text(icl, tiny_keys, in_browser):
    name = r"=<script>a</script> $\oops$ _5%"
    analysis = {"kind": "context_length", "contexts": 3, "queries": 3, "lengths": [1, 2]}
    analysis["references"] = ["ideal"]
    study = {"title": name, "base": tiny_keys, "runs": {name: {}}, "analyses": {"../up": analysis}}
    Path("study.yaml").write_text(to_yaml(study))
    assert icl("run", "study.yaml", "--out", "out")[0] == 0

    page = in_browser(Path("out/report.html"))
    assert page["scripts"] == 0
    assert page["text"].count(name) > 2
    assert set(pd.read_csv("out/results.csv")["predictor"]) == {"'" + name, "ideal"}
    tables = list(Path("out").rglob("*.tex"))
    assert {table.parent.name for table in tables} == {"tables"}
    assert all(r"\$\textbackslash{}oops\$ \_5\%" in table.read_text() for table in tables)
