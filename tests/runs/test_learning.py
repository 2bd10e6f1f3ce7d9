"""A model that is no better than an answer which ignores the rule is flagged, and no other is."""

import json

import numpy as np
import pytest
import torch

import icl_lab
from icl_lab.core.answers import Answers
from icl_lab.core.suites import SuiteSpec
from icl_lab.references.classifiers import Baseline
from icl_lab.references.regressors import MeanLabel
from icl_lab.runs.learning import shortfall_of, thresholds_for
from icl_lab.runs.run import Run
from icl_lab.runs.task_kinds import parse_task
from icl_lab.store.locating import shipped_folders
from icl_lab.tokens.references import TokenReference

RECALL = {"kind": "recall", "pairs": 4, "vocabulary": 32}
TWO_SUMS = {"kind": "arithmetic", "tasks": [[1, 1], [2, 1]], "digits": 1}


@pytest.mark.parametrize(
    ("data", "guessing", "knowing"),
    [
        ({"kind": "regression", "dim": 2}, "zero", "averaging"),
        ({"kind": "regression", "dim": 2, "noise": 10}, "zero", "ideal"),  # which gains only 5%
        ({"kind": "regression", "families": ["quadratic"], "dim": 2}, MeanLabel(), "ideal"),
        ({"families": ["CC"], "points": 40, "dim": 2}, "majority", "selector"),
        (RECALL, "any_value", "ideal"),
        (RECALL | {"pairs": 1}, "uniform", "any_value"),  # the one value shown is the answer
        ({"kind": "markov", "length": 30}, "unigram", "bigram"),
        ({"kind": "items", "classes": 32}, Baseline("majority", 32), "in_context"),
        (TWO_SUMS, "blind", "selector"),
    ],
)
def test_a_guess_is_flagged_and_an_answer_by_the_rule_is_not(data, guessing, knowing, monkeypatch):
    task = parse_task(data)
    if "noise" in data:  # so small a gain takes more contexts to be sure of
        monkeypatch.setattr("icl_lab.runs.learning.CONTEXTS", 1500)
    if "CC" in data.get("families", ()):  # the selector is slow
        monkeypatch.setattr("icl_lab.runs.learning.CONTEXTS", 25)
    guessing = task.references()[guessing] if isinstance(guessing, str) else guessing
    assert shortfall_of(guessing, task)
    assert not shortfall_of(task.references()[knowing], task)


def test_the_figures_are_those_of_the_best_guess():
    task = parse_task(RECALL)
    assert "against 25 for" in shortfall_of(
        task.references()["uniform"], task
    )  # one of four values


def test_a_sure_gain_that_is_slight_is_not_learning():
    task = parse_task({"kind": "regression", "dim": 2})
    ideal = task.references()["ideal"]

    class Shrunk:
        """Its error is (1 − share)² of that of answering 0."""

        def __init__(self, share):
            self.share = share

        def predict(self, x, y, queries):
            return Answers(self.share * ideal.predict(x, y, queries).predictions)

    assert shortfall_of(Shrunk(0.04), task)
    assert not shortfall_of(Shrunk(0.07), task)


@pytest.mark.parametrize(
    ("data", "too_few", "enough"), [({"families": ["CC"]}, 0.15, 0.35), (TWO_SUMS, 0.7, 0.95)]
)
def test_classes_and_arithmetic_have_pass_marks_of_their_own(data, too_few, enough):
    (bar,) = thresholds_for(parse_task(data), SuiteSpec("test", 200, 10))
    guess = min(errors.mean() for errors in bar._guess_errors.values())
    room = guess - np.mean(bar._ceiling_errors)
    assert bar.shortfall(float(guess - too_few * room))
    assert not bar.shortfall(float(guess - enough * room))


def test_a_users_labels_need_not_be_centred_on_zero():
    @icl_lab.task
    class raised_line:
        def parameters(self, generator):
            return generator.normal(size=1)

        def sample(self, generator, parameters, count):
            x = generator.normal(size=(count, 1))
            return x, 10 + x @ parameters

    class Ten:
        def predict(self, x, y, queries):
            return Answers(torch.full(queries.shape[:2], 10.0))

    task = parse_task({"kind": "raised_line"})
    assert "always answering" in shortfall_of(Ten(), task)


@pytest.mark.parametrize("gives_clean_labels", [True, False])
def test_the_mean_label_is_no_guess_where_it_is_the_rule(gives_clean_labels):
    @icl_lab.task
    class level:
        def parameters(self, generator):
            return generator.normal(size=1)

        def sample(self, generator, parameters, count):
            x, clean = generator.normal(size=(count, 1)), np.repeat(parameters, count)
            shown = clean + generator.normal(size=count)
            return (x, shown, clean) if gives_clean_labels else (x, shown)

        def references(self):
            def ceiling(x, y, queries):
                return np.full(len(queries), y.mean() if len(y) else 0)

            return {} if gives_clean_labels else {"ceiling": ceiling}

    task = parse_task({"kind": "level"})
    assert not shortfall_of(MeanLabel(), task)
    assert shortfall_of(task.references()["zero"], task)


def test_a_users_tokens_may_have_few_of_the_vocabulary_as_answers():
    @icl_lab.task
    class is_odd:
        vocabulary = 16

        def sequence(self, generator):
            tokens = generator.integers(2, 16, 4)
            return tokens.tolist(), (tokens % 2).tolist()

    class Parity(TokenReference):
        def __init__(self, sureness):
            self.sureness = sureness

        def probabilities(self, tokens, first):
            odd = 0.5 + self.sureness * (tokens.double() % 2 - 0.5)
            return torch.nn.functional.pad(torch.stack([1 - odd, odd], -1), (0, 14))

    task = parse_task({"kind": "is_odd"})
    assert "is 0.693" in shortfall_of(Parity(0), task)  # a quarter of the loss of `uniform`
    assert not shortfall_of(Parity(0.5), task)


def test_an_unlearned_run_is_flagged_with_its_record_or_from_its_validation(tmp_path):
    keys = {
        "data": {"kind": "regression", "dim": 2},
        "model": {"width": 16, "layers": 1},
        "train": {"steps": 10, "warmup_steps": 0, "validations": 1, "snapshots": 1},
    }
    icl_lab.train(keys, tmp_path, threads=1, quiet=True)
    run = Run.open(tmp_path)
    marker = run.folder.read_marker()
    assert run.shortfall() == marker.pop("shortfall") != ""
    (tmp_path / "run.json").write_text(json.dumps(marker))
    assert run.shortfall()


def test_no_shipped_model_is_flagged():
    runs = {name: Run.open(path) for name, path in shipped_folders().items()}
    assert {name: run.shortfall() for name, run in runs.items()} == dict.fromkeys(runs, "")
