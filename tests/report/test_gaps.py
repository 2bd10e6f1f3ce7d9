"""Every published cell against its measurement: in the sentence, the table and the figure."""

import re

import pytest

import icl_lab

ROWS = {
    "plain": {"predictor": "plain", "flip": 0},
    "blended": {"predictor": "blended", "flip": 0},
    "flipped": {"predictor": "plain", "flip": 0.2},
}
TABLE = {
    "title": "Table 1: unseen",
    "cell": "{row}.{column}",
    "where": {"experiment": "accuracy", "metric": "accuracy", "family": "R"},
    "rows": {row: {"where": where} for row, where in ROWS.items()},
    "columns": {"R": {}},
}
GAPS = {"plain": 0.03, "blended": -0.031, "flipped": 0.2}
CAUSES = {
    "b*": {"cause": "model", "shown_by": "another study"},
    "blended.R": {"cause": "training", "shown_by": "accuracy", "note": "It is short."},
    "plain.R": {"cause": "reading", "shown_by": "accuracy"},
}


@pytest.fixture
def compared(stored, tmp_path):
    """A study whose measurements lie `GAPS` over its paper's values, and those measurements."""
    table = icl_lab.Results(stored("accuracy").rename(tmp_path / "first")).table
    rows = table.query("metric == 'accuracy' and family == 'R'").set_index(["predictor", "flip"])
    rows = rows.loc[[tuple(where.values()) for where in ROWS.values()]].set_axis(list(ROWS))
    published = {f"{run}.R": rows["value"][run] - gap for run, gap in GAPS.items()}
    paper = {"published": published | {"other": 0.5}, "gaps": CAUSES}
    return stored("accuracy", tables={"t": TABLE, "again": TABLE}, paper=paper), rows


def test_each_large_gap_has_its_cause_or_is_unexplained(compared, icl, blank_figures):
    folder, measured = compared
    assert icl("report", folder)[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    counts = "measures 3", "1 of 3", "gap of 3.1", "1 put down to training", "1 unexplained"
    assert [count for count in counts if count not in page] == []
    assert re.search(r'training.*href="#experiment-accuracy".*It is short', page)
    assert page.count("Put down to") == 1

    table = page.partition('<table class="gaps">')[2].partition("</table>")[0]
    *rows, unmeasured = (
        [re.sub("<.*?>", "", cell).strip() for cell in re.split(r"<t[hd]\b.*?>", row)[1:]]
        for row in table.split("<tr>")[2:]
    )
    assert [row[4:6] for row in rows] == [
        ["+3.0", ""],
        ["−3.1", "training (accuracy)"],
        ["+20.0", "unexplained"],
    ]
    for row, (run, result) in zip(rows, measured.iterrows(), strict=True):
        value, low, high = 100 * result[["value", "ci_low", "ci_high"]]
        assert (row[1], row[3]) == (f"{run}, R", f"{value:.1f} {low:.1f} to {high:.1f}")
        assert float(row[2]) == pytest.approx(value - 100 * GAPS[run], abs=1e-3)
    assert unmeasured[1:4] == ["other", "", "not measured"]
    assert "unexplained" in (folder / "tables/gaps.tex").read_text()


def test_the_figure_has_each_cell_on_the_row_of_its_label(compared):
    folder, measured = compared
    (panel,) = icl_lab.Results(folder).figures()["overview"].axes
    labels, sizes = (
        {text.get_position()[1]: text.get_text() for text in panel.texts if text.get_ha() == side}
        for side in ("right", "left")
    )
    assert [(labels[row].partition(",")[0], size) for row, size in sizes.items()] == [
        ("plain", "+3.0"),
        ("blended", "−3.1"),
        ("flipped", "+20.0"),
    ]
    drawn = {
        (line.get_label(), labels[row].removesuffix(" †")): value
        for line in panel.lines
        for value, row in line.get_xydata()
    }
    expected = {}
    for run, name in zip(ROWS, ["close", "due to training", "unexplained"], strict=True):
        expected[name, f"{run}, R"] = 100 * measured["value"][run]
        expected["the paper", f"{run}, R"] = 100 * (measured["value"][run] - GAPS[run])
    assert drawn == pytest.approx(expected)
