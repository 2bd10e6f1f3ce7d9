"""Runs share a table of scores where they would get the same one, and nowhere else."""

from collections import defaultdict

import pytest

from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study

SUMS = {"kind": "arithmetic", "digits": 1, "coefficients": [[1, 2], [1, 2]]}
SUMS |= {"test": {"coefficients": [[3], [1, 2]]}}
REGRESSION = {"kind": "regression", "dim": 4, "families": ["linear", "sparse"], "sparsity": 2}
SMALL = {"contexts": 3, "queries": 2}
ERROR = {"kind": "error", **SMALL, "lengths": [3], "references": ["ceiling", "ideal", "knn"]}
NO_EXAMPLES = {"kind": "context_length", "contexts": 10, "lengths": [0], "references": ["ceiling"]}


def tables_by_subject(folder, data, change, analysis):
    """Return the tables of two runs, of which the second has one `change`."""
    runs = {"first": {}, "second": change}
    plan = read_study({"base": {"data": data}, "runs": runs, "analyses": [analysis]})
    tables = defaultdict(list)
    for table in Study(plan, StudyFolder(folder)).reference_scores():
        tables[table.subject.name].append(table)
    return tables


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"model.width": 8}, {"ceiling", "ideal", "selector", "majority"}),
        ({"data.regime": "blended"}, {"ceiling", "selector", "majority"}),
        ({"data.regime": "noisy"}, {"ceiling", "selector", "majority"}),
        ({"data.families": ["LC"]}, {"ceiling", "majority"}),
        ({"data.points": 50}, set()),
        ({"data.dim": 2}, set()),
        ({"data.classes": 3}, set()),
        ({"data.inputs": "uniform"}, set()),
    ],
)
def test_classifiers_share_the_references_that_know_nothing_of_their_difference(
    tmp_path, change, shared
):
    tables = tables_by_subject(tmp_path, {}, change, {"kind": "accuracy", "families": ["QC"]})
    assert {name for name, (one, other) in tables.items() if one.path == other.path} == shared


@pytest.mark.parametrize(
    ("data", "change", "analysis", "is_shared"),
    [
        (REGRESSION, {"data.examples": 100}, ERROR, True),
        (REGRESSION, {"data.dim_ramp": {"start": 1, "every": 5}}, ERROR, True),
        (REGRESSION, {"data.noise": 0.5}, ERROR, False),
        (REGRESSION, {"data.pool": 2}, ERROR, False),
        (REGRESSION, {"data.sparsity": 1}, ERROR, False),
        (SUMS, {"train.steps": 7}, {"kind": "exact_match", "contexts": 20}, True),
        (SUMS, {"data.test.coefficients": [[4], [1]]}, {"kind": "mistakes", "contexts": 3}, False),
        (SUMS, {"data.test.coefficients": [[4], [1]]}, NO_EXAMPLES, False),
        ({"kind": "markov"}, {"data.states": 4}, {"kind": "over_training", "contexts": 2}, False),
    ],
)
def test_a_table_is_shared_just_where_computing_it_twice_gives_the_same(
    tmp_path, data, change, analysis, is_shared
):
    for one, other in tables_by_subject(tmp_path, data, change, analysis).values():
        first, second = (table.evaluation.score(table.subject) for table in (one, other))
        assert (one.path == other.path, first.equals(second)) == (is_shared, is_shared)


def test_a_key_that_only_the_test_uses_parts_the_scores_of_one_model(tmp_path):
    """`sparsity` does nothing to a run on linear functions, and is no part of its id."""
    study = {
        "base": {"data": {"kind": "regression"}},
        "sweep": {"data.families": [["linear"], ["sparse"]], "data.sparsity": [1, 2]},
        "analyses": [{"kind": "error", "families": ["sparse"]}],
    }
    one, other, *_ = Study(read_study(study), StudyFolder(tmp_path)).model_scores()
    assert one.member.config.id == other.member.config.id
    assert one.path != other.path
