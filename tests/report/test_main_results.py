"""Which results stand for an experiment, and how seeds are pooled for them."""

import pandas as pd

from icl_lab.report.findings import Findings
from icl_lab.report.main_results import cases
from icl_lab.studies.results import NEVER_LEARNED, SOME_NEVER_LEARNED, measure, pool_seeds
from icl_lab.studies.study import Study


def test_a_mean_says_whether_all_its_seeds_never_learned(stored):
    first = measure(Study.open(stored("accuracy"))).query("seed == 0")[:1]
    for flags, pooled in (
        ([NEVER_LEARNED, ""], SOME_NEVER_LEARNED),
        ([NEVER_LEARNED, NEVER_LEARNED], NEVER_LEARNED),
    ):
        seeds = first.iloc[[0, 0]].assign(seed=[0, 1], flag=flags)
        assert pool_seeds(seeds)["flag"].tolist() == [pooled]


def test_near_copies_of_one_parent_are_pooled_as_one_seed(stored):
    first = measure(Study.open(stored("accuracy"))).query("seed == 0")[:1]
    copies = first.iloc[[0, 0, 0]].assign(seed=[0, 1, 2], origins=[frozenset("p")] * 3)
    assert pool_seeds(copies)["seeds"].tolist() == [(0,)]
    assert pool_seeds(copies.assign(origins=list(map(frozenset, "pqr"))))["seeds"][0] == (0, 1, 2)


def test_a_value_that_few_contexts_have_is_no_main_result(stored):
    findings = Findings(Study.open(stored("accuracy")))
    pooled = findings.pooled.query("family == 'R' and flip == 0")
    findings.pooled = pd.concat(
        [pooled.assign(n=100), pooled.assign(flip=0.1, n=10), pooled.assign(flip=0.2, n=9)],
        ignore_index=True,
    )
    assert [case.conditions["flip"] for case in cases(findings, "accuracy")] == [0.1]
