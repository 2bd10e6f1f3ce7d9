"""A paper's CSV file, as people and spreadsheets save it."""

import pytest

from icl_lab.errors import InputError
from icl_lab.studies.published import MAX_BYTES
from icl_lab.studies.study_file import read_study


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "values.csv").write_bytes(text.encode())
        return read_study({"Paper": {"Published": str(tmp_path / "values.csv")}}).published

    return read


@pytest.mark.parametrize(
    "text",
    [
        "paper_cell;value\na;0.987\nb;-1250.5",
        "paper_cell;value;note\na;0,987;one, two\nb;-1250,5",
        "paper_cell;value\na;98,7 %\nb;-1.250,5",
        "paper_cell;value\na;9,87E-01\nb;−1\xa0250,5",
        "paper_cell\tvalue\na\t.987\nb\t-1,250.5",
        'paper_cell, value\na, "98.7%"\nb, "-1,250.5"',
        'paper_cell,value\na,"0,987"\nb,"-1250,5"',
        "sep=;\nTable 1, as printed\n\nValue ;Paper Cell;\n0.987;a;\n;;\n-1250.5;b;\n;;\n",
        "paper_cell,value,note\na,0.987,one, two\nb,-1250.5,",
    ],
)
def test_any_layout_gives_the_same_values(read, text):
    assert read(text) == {"a": 0.987, "b": -1250.5}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("paper_cell,value\na,1.250", 1.25),
        ("paper_cell;value\na;1,250\nb;0,5", 1.25),
        ("paper_cell;value\na;1,250\nb;0.5", 1250),
        ("paper_cell;value\na;1.250\nb;0,5", 1250),
    ],
)
def test_the_rest_of_the_file_settles_what_a_mark_means(read, text, value):
    assert read(text)["a"] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("paper_cell;value\na;2\nb;1.250", "line 3: 1.250 may be 1.25 or 1250"),
        ('paper_cell,value\na,"1,250"', "line 2: 1,250 may be 1250 or 1.25"),
        ("paper_cell;value\na;0,5\nb;0.5", "line 2 .*comma.* line 3 .*point"),
        ("paper_cell,value\na,0,98", "line 2: .*0,98"),
        ("paper_cell,value,note\na,1,250.5,large", "line 2: .*1,250.5"),
        ("paper_cell,value\n,(%)\na,1", "line 2: .*lacks"),
        ("paper_cell,value\na,#DIV/0!", "line 2: .*not a finite number"),
        ("paper_cell,value,Value\na,1,2", "two columns"),
        ("cell,value\na,1", "paper_cell and value"),
        ("", "paper_cell and value"),
        ("paper_cell,value\n", "no values"),
        pytest.param("paper_cell,value" + "\n" * MAX_BYTES, "larger than", id="large"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
