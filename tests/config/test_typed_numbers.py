"""A number is read as it was meant, or refused with the cause."""

import pytest

import icl_lab
from icl_lab.config.files import parse_yaml, to_yaml
from icl_lab.config.overrides import parse_assignments
from icl_lab.errors import InputError
from icl_lab.runs.run_file import read_run_file
from icl_lab.studies.study_file import read_study


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("base: {train: {steps: 2.000}}", "2.000"),
        ("base: {train: {steps: '2.000'}}", "2.000"),
        ("base: {train: {steps: 2.500}}", "2.500"),
        ("base: {train: {steps: 1.000.000}}", "1.000.000"),
        ("base: {train: {steps: 2 000}}", "2 000"),
        ("base: {train: {steps: 2,500}}", "2,500"),
        ("base: {train: {lr: 0,5, steps: 5}}", "0,5"),
        ("base:\n  train:\n    steps: 2,000", "2,000"),
        ("base:\n  train:\n    lr: 0,001", "0,001"),
        ("base: {data: {kind: markov, pool: 1.000}}", "1.000"),
        ("sweep: {train.steps: [500, 1.000]}", "1.000"),
        ("sweep: {train.steps: [16, 1,024]}", "1,024"),
        ("sweep: {train.steps: [16, 2,500]}", "2,500"),
        ("sweep: {train.steps: [1,000,2,000]}", "1,000,2,000"),
        ("sweep: {train.clip: [0,5, 1,5]}", "0,5"),
        ("set: {train.steps: 20.000}", "20.000"),
        ("analyses: [{kind: context_length, lengths: [5, 1.000]}]", "1.000"),
    ],
)
def test_a_mark_of_thousands_or_a_decimal_comma_is_named(text, typed):
    with pytest.raises(InputError, match="thousands") as refusal:
        read_study(parse_yaml(text))
    assert typed in str(refusal.value)


def test_the_same_holds_on_the_command_line():
    with pytest.raises(InputError, match="thousands"):
        read_run_file({}, parse_assignments(["train.steps=2.000"]))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[64,128,256]", [64, 128, 256]),
        ("[0,1]", [0, 1]),
        ("[0.5,0.05]", [0.5, 0.05]),
        ("[1,2,3,\n 4,5]", [1, 2, 3, 4, 5]),
        ("[[0,1], [2,3]]", [[0, 1], [2, 3]]),
        ("{a: 1,b: 2}", {"a": 1, "b": 2}),
        ("{1: 2,3: 4}", {"1": 2, "3": 4}),
    ],
)
def test_commas_without_spaces_still_separate(text, value):
    assert parse_yaml(text) == value


def test_a_real_number_may_have_three_decimals():
    keys = parse_yaml("train: {clip: 2.000, steps: 2.0e3, batch_size: 8.0}")
    assert read_run_file(keys) == read_run_file(
        {"train": {"clip": 2, "steps": 2000, "batch_size": 8}}
    )
    assert to_yaml(parse_yaml("options: {scale: 1.250}")) == "options:\n  scale: 1.25\n"


@pytest.fixture
def options_of():
    @icl_lab.task
    class Line:
        def __init__(self, count=100, scale=1, rate=0.5, centred=True, note=""):
            pass

        def parameters(self, generator):
            return generator.normal()

        def sample(self, generator, slope, count):
            x = generator.normal(size=(count, 1))
            return x, slope * x[:, 0]

    def read(text):
        return read_run_file({"data": {"kind": "Line", "options": parse_yaml(text)}}).data.options

    return read


def test_an_option_is_read_as_the_type_of_its_default(options_of):
    found = options_of("centred: No\nnote: no\nscale: 1.250\nrate: 2.000")
    assert found == {"centred": False, "note": "no", "scale": 1.25, "rate": 2}


@pytest.mark.parametrize("text", ["count: 2.000", "count: 1,024", "rate: 0,5"])
def test_an_option_with_marks_is_refused(options_of, text):
    with pytest.raises(InputError, match="thousands"):
        options_of(text)
