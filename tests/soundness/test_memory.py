"""A run that is too large is refused, or ends in a message that says what to change."""

from pathlib import Path

import numpy as np
import pytest
import torch

import icl_lab
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import describe
from icl_lab.models.transformer import CausalTransformer
from icl_lab.runs.config import RunConfig
from icl_lab.tokens import task as token_task

HUGE = {"kind": "recall", "vocabulary": 65536, "pairs": 3000}
PETABYTE = 10**15


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("train", {"data": HUGE}),
        ("run", {"base": {"data": HUGE, "model": "none"}, "analyses": [{"kind": "capacity"}]}),
        (
            "run",
            {
                "base": {"data": HUGE | {"pairs": 4}},
                "analyses": [{"kind": "capacity", "pairs": [3000]}],
            },
        ),
    ],
)
def test_sequences_whose_answers_cannot_fit_are_refused_before_any_work(icl, command, keys):
    Path("file.yaml").write_text(str(keys))
    code, _, messages = icl(command, "file.yaml", "--out", "out")
    assert (code, Path("out").exists()) == (2, False)
    assert "at most 762, with a vocabulary of 65,536" in messages


def test_a_large_vocabulary_is_tested_in_parts_with_the_same_scores(monkeypatch):
    task = RunConfig.parse({"data": {"kind": "recall", "vocabulary": 20, "pairs": 5}}).data
    (suite,) = task.suites(SuiteSpec("test", 30, 1))
    whole = suite.score(task.references()["any_value"])
    monkeypatch.setattr(token_task, "MAX_LOGITS", 10 * 5 * 20)
    assert [len(batch) for batch in suite.batches()] == [10, 10, 5, 5]
    assert suite.score(task.references()["any_value"]).equals(whole)


@pytest.mark.parametrize("empty", [torch.empty, np.empty])
def test_a_failed_allocation_is_named(icl, monkeypatch, empty):
    monkeypatch.setattr(CausalTransformer, "losses", lambda *_: empty(PETABYTE))
    Path("run.yaml").write_text("data: {kind: markov}")
    code, _, messages = icl("train", "run.yaml", "--out", "out", "--dry-run")
    assert (code, "not enough memory" in messages) == (1, True)
    with pytest.raises(icl_lab.WorkError, match=r"not enough memory.*train\.batch_size"):
        icl_lab.train("run.yaml", "out", quiet=True)
    with pytest.raises((RuntimeError, MemoryError)) as failure:
        empty(PETABYTE)
    assert describe(failure.value).startswith("not enough memory")  # as a study's job reports it
