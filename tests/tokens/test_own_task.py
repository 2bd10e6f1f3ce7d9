import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import icl_lab
from icl_lab.errors import InputError
from icl_lab.plugins.registry import PLUGINS
from icl_lab.runs.json_lines import sample_lines
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_forward_algorithm_sums_over_all_hidden_paths():
    casino, tokens = runpy.run_path(str(EXAMPLES / "hmm.py"))["Casino"](), [5, 5, 0, 5]
    joint = sum(
        casino.moves[path[:-1], path[1:]].prod()
        * casino.dice[path[:-1], tokens].prod()
        * casino.dice[path[-1]]
        for path in map(list, product(range(2), repeat=5))
    )
    assert casino.forward_algorithm(tokens)[-1] == pytest.approx(joint / joint.sum())


@pytest.mark.slow
def test_the_example_runs_and_opens_without_its_plugin(tmp_path, blank_figures):
    small = {"train.steps": 2, "train.validation_contexts": 2, "analyses.*.contexts": 25}
    icl_lab.run(EXAMPLES / "hmm.yaml", tmp_path, set=small, threads=1, quiet=True)
    PLUGINS.clear()
    table = icl_lab.Results(tmp_path).table.query("experiment == 'over_training'")
    losses = table.groupby("predictor")["value"].min()
    assert losses["uniform"] == pytest.approx(np.log(6), abs=1e-4)
    assert losses["ceiling"] < 1.6 < losses["base"]
    assert Run.open(next(tmp_path.glob("runs/*"))).config.data.vocabulary == 6


def own(draw, reference=None):
    @icl_lab.task
    class Own:
        vocabulary = 3

        def sequence(self, generator):
            return draw(generator)

        def references(self):
            return {"ceiling": reference} if reference else {}

    return read_run_file({"data": {"kind": "Own"}})


def test_a_task_may_give_its_own_targets():
    config = own(lambda generator: ([0, 1, 2], [None, None, 0]))
    line = next(sample_lines(config, 1))
    assert line == '{"tokens": [0, 1, 2], "targets": [null, null, 0]}'


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda generator: [0, 3], "gives the token 3"),
        (lambda generator: [0], "nothing is scored"),
        (lambda generator: ([0, 1], [1]), "a target for each"),
        (lambda generator: [0] * generator.integers(2, 9), "pad them to one length"),
    ],
)
def test_wrong_sequences_are_refused(draw, cause):
    with pytest.raises(InputError, match=cause):
        own(draw).batch_at(1)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (lambda tokens: np.eye(3)[np.roll(tokens, -1)], "looks ahead"),
        (lambda tokens: np.ones((len(tokens), 3)), "add up to 1"),
        (lambda tokens: np.ones(3) / 3, "gives shape"),
    ],
)
def test_wrong_references_are_refused(reference, cause):
    task = own(lambda generator: generator.integers(3, size=9), reference).data
    with pytest.raises(InputError, match=cause):
        task.references()["ideal"].check()
