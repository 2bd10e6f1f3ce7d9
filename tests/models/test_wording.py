import math

import pytest
import torch

from icl_lab.core.spaces import Classes, Integers, Reals, Tokens
from icl_lab.errors import InputError
from icl_lab.models.template import Template, read_template
from icl_lab.models.wording import Wording

X, Y, QUERY = torch.tensor([[0.5, -1.0]]), torch.tensor([1.0]), torch.tensor([[2.0, 3.0]])


@pytest.mark.parametrize(
    ("keys", "space", "text"),
    [
        ({}, Classes(), "0.50, -1.00 -> 1\n2.00, 3.00 -> "),
        ({"decimals": 1, "separator": " "}, Reals(), "0.5 -1.0 -> 1.0\n2.0 3.0 -> "),
        (
            {"intro": "{x} $HOME\n", "example": "{{{x2}|{x1}}}={y};", "labels": ["no", "{y}"]},
            Classes(),
            "{x} $HOME\n{-1.00|0.50}={y};{3.00|2.00}=",
        ),
        ({"query": "Label {x}:"}, Classes(3), "0.50, -1.00 -> 1\nLabel 2.00, 3.00: "),
        ({"query": "Label {x}:\n"}, Classes(3), "0.50, -1.00 -> 1\nLabel 2.00, 3.00:\n"),
    ],
)
def test_the_text_of_points_up_to_the_answer(keys, space, text):
    wording = Wording(Template.parse(keys), space)
    assert [prompt + wording.gap for prompt in wording.prompts(X, Y, QUERY)] == [text]


@pytest.mark.parametrize(
    ("keys", "texts"),
    [
        ({}, ["1 0 ", "1 0 1 "]),
        ({"example": "<{y}>", "labels": ["a", "b"]}, ["<b><a><", "<b><a><b><"]),
        ({"example": "{y}\n", "query": "Next: "}, ["1\n0\nNext: ", "1\n0\n1\nNext: "]),
    ],
)
def test_the_text_of_tokens_ends_with_each_query(keys, texts):
    wording, tokens = Wording(Template.parse(keys), Tokens(2)), torch.tensor([1, 0, 1])
    prompts = wording.prompts(tokens[:1], tokens[1:])
    assert [prompt + wording.gap for prompt in prompts] == texts


@pytest.mark.parametrize(
    ("ending", "text", "answer"),
    [
        (".\n", " 1.5.\n", 1.5),
        (".\n", " 1.5x\n", None),
        ("; ", " -2; 4", -2),
        (", ", " 1,234\n", None),
        ("\n", " 12", None),
    ],
)
def test_a_number_counts_only_with_its_ending(ending, text, answer):
    found = Wording(Template.parse({"example": "{x} {y}" + ending}), Reals()).read(text)
    assert math.isnan(found) if answer is None else found == answer


@pytest.mark.parametrize(
    ("ending", "text", "answer"),
    [
        (",", "12,180\n", None),
        (",", "12,180 3 -> 7,", 12),
        (",", "12,\n", 12),
        (".", "6.5\n", None),
        (".", "6.0\n", 6),
        (" ", "12 180\n", None),
        (" ", "12 + 5 = 17\n", None),
        ("\n", "-1,234,567\n", -1234567),
    ],
)
def test_a_part_of_a_number_is_never_the_answer(ending, text, answer):
    template = Template.parse({"example": "{x} -> {y}" + ending, "separator": " "})
    found = Wording(template, Integers()).read(text)
    assert math.isnan(found) if answer is None else found == answer


@pytest.mark.parametrize(
    ("x", "y", "query", "text"),
    [
        ([1, -1], [0.00123, -0.002], 0.5, "1.00 -> 0.00123\n-1.00 -> -0.002\n0.50 ->"),
        ([1, -1], [5.001, 5.003], 0.5, "1.00 -> 5.001\n-1.00 -> 5.003\n0.50 ->"),
        ([9.001, 9.003], [1, -1], 9.002, "9.001 -> 1.00\n9.003 -> -1.00\n9.002 ->"),
        ([1, -1], [1, -1], 0.000123, "1.00 -> 1.00\n-1.00 -> -1.00\n0.000123 ->"),
    ],
)
def test_numbers_that_are_small_or_close_together_get_more_digits(x, y, query, text):
    x, y, query = (torch.tensor(part, dtype=torch.float64) for part in (x, y, [[query]]))
    assert Wording(Template(), Reals()).prompts(x[:, None], y, query) == [text]


@pytest.mark.parametrize(
    ("keys", "space", "cause"),
    [
        ({"example": "{x.__class__} {y}\n"}, Reals(), "is no placeholder"),
        ({"example": "{x:>999999999} {y}\n"}, Reals(), "is no placeholder"),
        ({"example": "{} {y}\n"}, Reals(), "is no placeholder"),
        ({"example": "{x {y}\n"}, Reals(), "no partner"),
        ({"example": "{x}\n"}, Reals(), "needs one {y}"),
        ({"example": "{y} <- {x}\n"}, Reals(), "after every {x}"),
        ({"example": "{x} {y}"}, Reals(), "what ends an answer"),
        ({"example": "{x} {y}\\n"}, Reals(), "double quotes"),
        ({"example": "{y}\n"}, Reals(), "lacks {x}"),
        ({"example": "{x1} {y}\n"}, Reals(), "lacks {x2}"),
        ({"example": "{x} {x3} {y}\n"}, Reals(), "has width 2"),
        ({"example": "{x} {y}\n"}, Tokens(2), "tokens have only"),
        ({"query": "{x} {y}"}, Reals(), "which is the answer"),
        ({"query": "And now?"}, Reals(), "query lacks {x}"),
        ({"labels": ["a", "A"]}, Classes(), "differ only in case"),
        ({"labels": ["a", "b"]}, Classes(3), "takes 3"),
        ({"labels": ["a", "b"]}, Integers(), "numbers for answers"),
        ({"exmple": ""}, Reals(), "did you mean 'example'"),
        ({"server": {"request": {"api_key": "k"}}}, Reals(), "OPENAI_API_KEY"),
        ({"server": {"request": {"n": 2}}}, Reals(), "cannot set n"),
    ],
)
def test_a_bad_template_is_refused(keys, space, cause):
    with pytest.raises(InputError) as error:
        Wording(Template.parse(keys), space).check_width(2)
    assert cause in str(error.value)


def test_a_file_from_windows_is_the_same_template(tmp_path):
    text = "intro: |\n  Größe\n  two\nexample: |\n  {x}\n  is {y}\nlabels: [1, no]\n"
    (tmp_path / "t.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = Template(intro="Größe\ntwo\n", example="{x}\nis {y}\n", labels=("1", "no"))
    assert read_template(tmp_path / "t.yaml") == expected
