from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.answers import Answers
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.studies.evaluation import Evaluation
from icl_lab.tasks.arithmetic.notation import NOTATIONS
from icl_lab.tasks.arithmetic.task import ArithmeticTask

DIGITS = list(range(10))


def data(**keys):
    return ArithmeticTask.parse(keys)


def rows(prompts):
    parts = prompts.tasks, prompts.x.flatten(1), prompts.queries.flatten(1)
    return list(map(tuple, torch.cat(parts, 1).tolist()))


def test_the_papers_example_comes_out_character_for_character():
    operands = torch.tensor([[132, 5532], [355, 22], [4412, 3356]])
    *y, answer = data().solve(torch.tensor([2, 1]), operands).tolist()
    *x, query = operands.tolist()
    assert NOTATIONS["cipher"].prompt(x, y, query) == "(%?{,<<?{,<@$>),(?<<,{{,@?{),(!!%{,??<>)"
    assert NOTATIONS["cipher"].write(answer) == "%{%;^"
    assert NOTATIONS["digits"].prompt(x, y, query) == "(132,5532,5796),(355,22,732),(4412,3356)"


def test_a_prompt_in_words():
    text = NOTATIONS["words"].prompt([[21, 0]], [1105], [13, 40])
    assert text == "twenty-one and zero give one thousand one hundred five. thirteen and forty give"


@given(st.integers(-(10**15) + 1, 10**15 - 1), st.sampled_from(list(NOTATIONS)))
def test_a_number_is_read_back(number, name):
    assert NOTATIONS[name].read(NOTATIONS[name].write(number)) == number


@pytest.mark.parametrize(
    ("name", "text"),
    [("digits", t) for t in ("", "012", "1 2", "-0", "1.0", "٣")]
    + [("cipher", "12"), ("words", "one one"), ("words", "")],
)
def test_text_that_is_no_exact_number_is_none(name, text):
    assert NOTATIONS[name].read(text) is None


@pytest.mark.parametrize("modulus", [None, 7])
@pytest.mark.parametrize("shots", [0, 16])
def test_z_follows_the_task(modulus, shots):
    tasks = [[1, -2, 3], [19, 0, 4]]
    prompts = data(tasks=tasks, digits=12, shots=shots, modulus=modulus, queries=2).batch(9, 0, 1)
    operands = torch.cat([prompts.x, prompts.queries], 1).tolist()
    results = torch.cat([prompts.y, prompts.targets], 1).tolist()
    for task, examples, zs in zip(prompts.tasks.tolist(), operands, results, strict=True):
        assert task in tasks
        sums = [sum(a * x for a, x in zip(task, example, strict=True)) for example in examples]
        assert zs == [z % modulus if modulus else z for z in sums]
        assert len(zs) == shots + 2


@pytest.mark.parametrize(
    ("operands", "shares"), [("by_length", [1 / 3] * 3), ("uniform", [0.01, 0.09, 0.9])]
)
def test_operand_lengths(operands, shares):
    numbers = data(digits=3, operands=operands).batch(5000, 0, 1).x.flatten().tolist()
    lengths = Counter(len(str(number)) for number in numbers)
    assert [lengths[n] / len(numbers) for n in (1, 2, 3)] == pytest.approx(shares, abs=0.01)
    assert (min(numbers), max(numbers)) == (0, 999)


@pytest.mark.parametrize("examples", [None, 5000])
def test_no_held_out_task_is_in_training_or_validation(examples):
    no_five = [a for a in DIGITS if a != 5]
    test = {"coefficients": [[5], DIGITS]}
    source = data(coefficients=[no_five, DIGITS], test=test, examples=examples)
    training = [source.batch(100, 3, step) for step in range(1, 50)]
    expected = {(a, b) for a in no_five for b in DIGITS}
    for batches in (training, source.validation_batches(1000)):
        assert {row[:2] for batch in batches for row in rows(batch)} == expected
    tested = source.test_batches("test", source.test, 300)
    assert {row[:2] for batch in tested for row in rows(batch)} == {(5, b) for b in DIGITS}


def test_a_fixed_data_set_is_split_and_each_epoch_shows_each_example_once():
    source = data(examples=100)
    shown = [row for step in range(1, 24) for row in rows(source.batch(7, 0, step))]
    validation = {row for batch in source.validation_batches(1000) for row in rows(batch)}
    first, second = shown[:80], shown[80:160]
    assert (len(set(first)), len(validation)) == (80, 20)
    assert first != second
    assert set(first) == set(second)
    assert not validation & set(shown)


def test_the_same_tasks_are_the_same_data_however_they_are_listed():
    grid, listed = data(coefficients=[[2, 1], [3]]), data(tasks=[[1, 3], [2, 3]])
    assert grid.identity() == listed.identity() != data(tasks=[[1, 3]]).identity()
    assert rows(grid.batch(8, 0, 1)) == rows(listed.batch(8, 0, 1))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"coefficients": [[], [1]]}, "empty"),
        ({"coefficients": []}, "empty"),
        ({"tasks": []}, "empty"),
        ({"test": {"tasks": []}}, "test: the task set is empty"),
        ({"test": {"tasks": [[5, 1]]}}, r"overlaps the training tasks .* \[5, 1\]"),
        ({"test": {"tasks": [[5, 1, 2]]}}, "3 variables"),
        ({"tasks": [[1, 2], [1]]}, "same number"),
        ({"tasks": [[1, 2], [1, 2]]}, "twice"),
        ({"tasks": [[1, 2]], "coefficients": [[1], [2]]}, "either"),
        ({"coefficients": [[1.5], [2]]}, "integer"),
        ({"coefficients": [list(range(100))] * 8}, "more than"),
        ({"shots": 65}, "shots"),
        ({"pool": 101}, "only 100 tasks"),
        ({"operands": "below_modulus"}, "needs a modulus"),
        ({"operands": "below_modulus", "modulus": 29, "digits": 1}, "more digits"),
        ({"restrict": {"coefficient": 11, "last_digits": [1]}}, "no effect"),
        ({"digits": 14}, "over 15 digits"),
    ],
)
def test_bad_data_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        data(**keys)


def test_a_curriculum_lengthens_the_training_operands_and_no_others():
    plain, rising = data(), data(curriculum_steps=30)
    longest = [len(str(int(rising.batch(50, 0, step).x.max()))) for step in (1, 10, 11, 30, 31)]
    assert longest == [1, 1, 2, 3, 4]
    assert rows(rising.batch(5, 0, 31)) == rows(plain.batch(5, 0, 31))
    assert rows(next(rising.validation_batches(5))) == rows(next(plain.validation_batches(5)))


def test_a_pool_is_trained_on_and_the_rest_is_tested():
    keys = {"coefficients": [list(range(11))] * 2, "modulus": 11, "operands": "below_modulus"}
    task = data(**keys, pool=30, shots=64)
    _, test = task.suites(SuiteSpec("test", 1500, 1))
    prompts = task.batch(500, 0, 1)
    trained = set(map(tuple, prompts.tasks.tolist()))
    tested = {tuple(one) for batch in test.batches() for one in batch.tasks.tolist()}
    assert (len(trained), len(tested), len(trained | tested)) == (30, 91, 121)
    assert set(data(**keys, pool=10).members) < trained
    assert data(**keys, pool=121).test_tasks is None
    assert prompts.x.unique().tolist() == list(range(11))
    assert prompts.y.equal((prompts.x * prompts.tasks[:, None]).sum(-1) % 11)


def test_a_restricted_coefficient_meets_only_its_last_digits_and_has_no_ceiling():
    task = data(digits=2, restrict={"coefficient": 5, "last_digits": [3, 8]})
    prompts = task.batch(500, 0, 1)
    operands = torch.cat([prompts.x, prompts.queries], 1)
    is_restricted = (prompts.tasks == 5)[:, None].expand_as(operands)
    assert (operands[is_restricted] % 10).unique().tolist() == [3, 8]
    assert (operands[~is_restricted] % 10).unique().tolist() == DIGITS
    assert prompts.training_targets.equal((operands * prompts.tasks[:, None]).sum(-1))
    assert not next(task.suites(SuiteSpec("test", 2, 1))).has_ceiling


def test_last_digit_finds_the_entries_that_a_table_lacks():
    class WithGaps:
        def predict(self, x, y, queries):
            first, second = queries.double().unbind(-1)
            return Answers(5 * first + second + (first % 10 == 3) + 10 * (first % 10 == 7))

    task = data(digits=2, tasks=[[5, 1]], restrict={"coefficient": 5, "last_digits": [0]})
    analysis = parse_analysis({"kind": "last_digit", "contexts": 20})
    results = analysis.summarise(Evaluation(analysis, task).score_with(WithGaps()), task)
    wrong = {
        (row["metric"], row["last_digit"]): row["value"] for row in results if row["value"] < 1
    }
    assert wrong == {("accuracy", 3): 0, ("accuracy", 7): 0, ("units_accuracy", 3): 0}
