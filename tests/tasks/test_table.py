"""Real tables: reading them, and the prompts that are drawn from their rows."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from icl_lab.analyses.kinds import for_task, parse_analysis
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.runs.run_file import parse_run
from icl_lab.runs.task_kinds import parse_task
from icl_lab.runs.tested_task import TestedTask as Resolved
from icl_lab.studies.evaluation import Evaluation


def made_up(rows=60, columns="abc"):
    values = np.random.default_rng(0).normal(50, 7, (rows, len(columns))).round(2)
    frame = pd.DataFrame(values, columns=list(columns))
    return frame.assign(y=np.where(frame["a"] > 50, "yes", "no"))


def table(source, trained_on=None, **keys):
    keys = {"kind": "table", "path": source, "label": "y", "points": 21} | keys
    return Resolved.of(keys, parse_task(trained_on)).task


def first_batch(task, queries=10):
    return next(next(task.suites(SuiteSpec("test", 25, queries))).batches())


def real_table(frame, scale, **keys):
    return table(frame, {"kind": "regression", "dim": 3, "scale": scale}, labels="real", **keys)


PLAIN = made_up().to_csv(index=False, lineterminator="\n")
SAVED = {
    "with a byte-order mark": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "as UTF-16, with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "with decimal commas": made_up().to_csv(index=False, sep=";", decimal=",").encode(),
    "with quoted decimal commas": made_up().to_csv(index=False, decimal=",").encode(),
    "with an index": made_up().to_csv().encode(),
    "with a title and empty rows": f"On y,,,\n\n{PLAIN},,,\n\n".encode(),
    "with spaces and capitals": PLAIN.replace(",", " , ").replace("y\n", "Y\n", 1).encode(),
    "with a comma after each row": PLAIN.replace("\n", ",\n").replace("y,\n", "y\n", 1).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_gives_the_same_prompts_however_it_was_saved(how, tmp_path):
    (path := tmp_path / "table.csv").write_bytes(SAVED[how])
    ours, theirs = first_batch(table(path)), first_batch(table(made_up()))
    torch.testing.assert_close(ours.tensors(), theirs.tensors())


def with_cell(cell, column="b"):
    frame = made_up().astype(object)
    frame.loc[3, column] = cell
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        (with_cell("high"), {}, "'b' has the text 'high' in row 5"),
        (with_cell(""), {}, "'b' has an empty cell in row 5"),
        (with_cell("NA", "y"), {"positive": "yes"}, "'y' has an empty cell in row 5"),
        (with_cell("inf"), {}, "'inf' in row 5"),
        (with_cell("1,250"), {}, "'1,250' in row 5.*decimal"),
        (with_cell("0,5"), {}, "in row 2.*decimal"),
        (with_cell("Yes", "y"), {}, "both 'Yes' and 'yes'"),
        (with_cell("maybe", "y"), {}, r"3 classes \(maybe, no, yes\)"),
        (made_up(20).to_csv(index=False), {}, "too short: it has 20 rows"),
        (PLAIN + "1,2,3,no,5\n", {}, "line 62"),
        (PLAIN.replace(".", ","), {}, "more cells"),
        (PLAIN.replace("a,b,c", "a,y,c"), {}, "2 columns are named 'y'"),
        (PLAIN.replace("yes", "no"), {}, "same label"),
        (PLAIN, {"label": "z"}, "unknown column 'z'"),
        (PLAIN, {"columns": ["a", "y"]}, "the label"),
        (PLAIN, {"positive": "maybe"}, "maybe"),
        ("a;y\n1.250;no\n980;yes\n", {}, "1.250 may mark decimals or thousands"),
        ("", {}, "no header"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_faulty_table_is_refused_with_its_cause(text, keys, cause, tmp_path):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        table(path, **keys)


def test_ids_and_constant_columns_are_left_out_unless_listed():
    frame = made_up().assign(number=range(60), patient_id=7 * np.arange(60) % 61, ward=1)
    task = table(frame)
    assert (task.contents.columns, len(task.cautions)) == (("a", "b", "c"), 3)
    *_, of_constants = table(frame.assign(site=2, year=3)).cautions
    assert all(f"'{name}'" in of_constants for name in ("ward", "site", "year"))
    prompts = first_batch(table(frame, columns=["number", "ward"]))
    assert prompts.x[..., 0].all()
    assert not prompts.x[..., 1:].any()
    assert not prompts.queries[..., 1:].any()


def test_no_query_is_in_its_context_even_if_every_row_has_a_copy():
    doubled = pd.concat([made_up()] * 2).assign(id=range(120))

    def least_distance(task):
        prompts = first_batch(task, queries=500)
        return (prompts.queries[:, :, None] - prompts.x[:, None]).norm(dim=-1).min()

    assert least_distance(table(doubled)) > 0 == least_distance(table(doubled, duplicates="keep"))
    assert first_batch(table(doubled), queries=500).queries.shape[1] == 40


def test_rows_that_repeat_by_chance_are_kept():
    frame = made_up()
    frame[["a", "b", "c"]] = frame[["a", "b", "c"]] > 50
    assert table(frame).contents.rows == 60


def rows_drawn(frame, points, total):
    """The rows of the one prompt that a task draws from `Stream(0, "rows")`."""
    rows = frame.iloc[Stream(0, "rows").generator.choice(len(frame), total, False)]
    return rows[:points], rows[points:]


@pytest.mark.parametrize("kept", [20, 6])
def test_scaling_and_components_are_those_of_the_context_alone(kept):
    frame = made_up(columns="abcde")
    context, asked = rows_drawn(frame, 20, 30)
    context, asked = (rows.drop(columns="y").to_numpy() for rows in (context[:kept], asked))
    scaler = StandardScaler().fit(context)
    scaled = table(frame, columns=list("abc")).draw(1, 20, 10, Stream(0, "rows"), kept)
    np.testing.assert_allclose(scaled.queries[0], scaler.transform(asked)[:, :3], atol=1e-5)

    pca = PCA(3).fit(scaler.transform(context))
    spreads = pca.transform(scaler.transform(context)).std(0)
    expected = pca.transform(scaler.transform(asked)) / spreads
    reduced = table(frame, reduce="pca").draw(1, 20, 10, Stream(0, "rows"), kept)
    np.testing.assert_allclose(reduced.queries[0].abs(), abs(expected), atol=1e-4)


def test_each_context_gets_its_own_choice_of_columns():
    prompts = first_batch(table(made_up(columns="abcdef")))
    signs = 2 * prompts.y[..., None] - 1
    has_column_a = ((prompts.x * signs).mean(1) > 0.65).any(1)
    assert 0.2 < has_column_a.float().mean() < 0.8


@pytest.mark.parametrize("reduce", ["random", "pca"])
def test_context_length_scales_each_length_by_its_own_rows(reduce):
    analysis = parse_analysis({"kind": "context_length", "contexts": 3, "lengths": [0, 1, 5, 20]})
    suites = analysis.suites(table(made_up(), reduce=reduce))
    empty, one, short, whole = (next(suite.batches()) for suite in suites)
    assert not empty.queries.any()
    assert not one.queries.any()
    torch.testing.assert_close(short.x.std(1, correction=0), torch.ones(3, 3))
    assert torch.equal(short.targets, whole.targets)
    assert torch.equal(short.y, whole.y[:, :5])


def test_real_labels_take_the_scale_of_training_and_errors_that_of_the_table():
    frame = made_up(400)
    frame["y"] = 1e6 + 300 * frame["a"] + 300 * np.random.default_rng(1).normal(0, 7, 400)
    errors = []
    for scale in (1, 10):
        task = real_table(frame, scale, points=41)
        assert first_batch(task).y.std() == pytest.approx(scale * 3**0.5, rel=0.1)
        analysis = for_task(parse_analysis({"kind": "error", "contexts": 25, "queries": 100}), task)
        test, references = Evaluation(analysis, task), task.references()
        errors.append([test.score_with(references[n])["error"].mean() for n in ("zero", "ridge")])
    assert errors[0] == pytest.approx(errors[1], rel=1e-4)
    assert errors[0] == pytest.approx([1.02, 0.55], abs=0.08)  # half of the variance is noise


def test_classes_are_numbered_in_order_and_can_be_made_two():
    frame = made_up().assign(y=[10, 9, 2] * 20)
    assert list(table(frame, {"classes": 5}).contents.classes) == ["2", "9", "10"]
    assert list(table(frame, positive=9).contents.classes.values()) == [40, 20]
    assert list(table(frame, threshold=2).contents.classes.values()) == [20, 40]


def test_the_positive_class_takes_in_its_other_spellings():
    spellings = ["café", "CAFÉ", "café.", "cafe\N{COMBINING ACUTE ACCENT}", "tea", "cafe"]
    frame = made_up().assign(y=spellings * 10)
    assert list(table(frame, positive="café").contents.classes.values()) == [20, 40]


def test_the_digits_come_without_their_blank_pixels_or_a_caution():
    data = {"kind": "table", "path": "sklearn:digits", "positive": 1}
    contents = parse_run({"data": data, "model": "none"}).data.contents
    assert (len(contents.columns), contents.cautions) == (61, ())


def test_no_model_trains_on_a_table():
    data = {"kind": "table", "path": "sklearn:wine"}
    with pytest.raises(InputError, match="from memory"):
        parse_run({"data": data})
    assert parse_run({"data": data, "model": "none"}).data.y_space.count == 3
