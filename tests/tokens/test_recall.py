from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch

from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.runs.run_file import read_run_file
from icl_lab.runs.task_kinds import parse_task


def recall(**keys):
    return parse_task({"kind": "recall", **keys})


@pytest.mark.parametrize("keys", [{}, {"length": 30}, {"length": 30, "filler": "random"}])
def test_each_key_is_asked_once_and_its_value_never_shows_again(keys):
    prompts = recall(vocabulary=16, pairs=4, **keys).sample(50, Stream(0, "test"))
    for tokens, targets in zip(
        prompts.tokens.tolist(), prompts.training_targets.tolist(), strict=True
    ):
        value_of = dict(zip(tokens[:8:2], tokens[1:8:2], strict=True))
        assert len(value_of) == len(set(value_of.values())) == 4
        assert 0 < min(value_of) <= max(tokens[8:]) < 8 <= min(value_of.values())
        assert sorted(t for t in tokens[8:] if t in value_of) == sorted(value_of)
        assert targets == [-1] * 8 + [value_of.get(token, -1) for token in tokens[8:]]
        assert (set(tokens[8:]) <= {0, *value_of}) == ("filler" not in keys)


def test_gaps_follow_the_power_law_whichever_key_is_asked():
    asked = recall(pairs=1, length=6, gap_power=0.5).sample(20_000, Stream(0, "test")).targets >= 0
    weights = np.arange(1, 5) ** -0.5
    assert asked.double().mean(0).numpy() == pytest.approx(weights / weights.sum(), abs=0.015)

    two = recall(pairs=2, length=20).sample(4000, Stream(0, "test"))
    first, second = ((two.queries == two.context[:, [place]]).long().argmax(1) for place in (0, 2))
    assert float((first < second).double().mean()) == pytest.approx(0.5, abs=0.03)


def test_lookup_is_the_posterior_over_all_assignments_of_values():
    tokens, task = [2, 5, 1, 7, 1, 2], recall(vocabulary=8, pairs=2)
    found = task.references()["ideal"].probabilities(torch.tensor([tokens]), 0)[0]
    for place in (0, 2, 4, 5):  # the keys
        shown = {tokens[at]: tokens[at + 1] for at in (0, 2) if at < place}
        tables = [dict(zip((1, 2, 3), v, strict=True)) for v in permutations(range(4, 8), 3)]
        counts = Counter(one[tokens[place]] for one in tables if shown.items() <= one.items())
        assert found[place].tolist() == pytest.approx(
            [counts[v] / counts.total() for v in range(8)]
        )


def test_the_references_score_their_closed_forms():
    task = recall(vocabulary=32, pairs=5, length=24, filler="random")
    (suite,) = task.suites(SuiteSpec("test", 30, 1))
    scores = {name: suite.score(one).mean() for name, one in task.references().items()}
    assert [scores[name]["accuracy"] for name in scores] == pytest.approx([1, 1 / 5, 1 / 32])
    assert [scores[name]["log_loss"] for name in scores] == pytest.approx(np.log([1, 5, 32]))


def test_training_mixes_the_sizes():
    task = recall(pairs=4, also=[{"pairs": 2, "length": 20}])
    assert {task.batch(1, 0, step).tokens.shape[1] for step in range(20)} == {12, 20}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pairs": 64}, "has 63 keys"),
        ({"length": 47}, "16 pairs take 48"),
        ({"also": [{"pairs": 99}]}, "also.0: pairs is 99"),
        ({"filler": "random"}, "data.filler would have no effect"),
    ],
)
def test_wrong_settings_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        read_run_file({"data": {"kind": "recall", **keys}})
