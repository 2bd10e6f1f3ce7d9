from itertools import permutations, product

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.config import RunConfig
from icl_lab.runs.task_kinds import parse_task

SMALL = {"classes": 4, "labels": 3, "dim": 2, "shots": 4, "spread": 0.8, "zipf": 1}


def items(**keys):
    return parse_task({"kind": "items", **keys})


def classes_of(task, prompts):
    return torch.cdist(torch.cat([prompts.x, prompts.queries], 1), task.means).argmin(-1)


def prior_over_classes(task):
    """The chance of each list of classes, the query's last, by playing the process out."""
    shares, bursts = task.shares.numpy(), task.shots // task.burst
    prior = np.zeros((task.classes,) * (task.shots + 1))
    orders = list(permutations(range(task.shots)))
    for drawn, order, asked in product(np.ndindex(prior.shape[:bursts]), orders, range(bursts)):
        classes = (*(drawn[place // task.burst] for place in order), drawn[asked])
        prior[classes] += task.bursty_share * shares[list(drawn)].prod() / len(orders) / bursts
    for classes in np.ndindex(prior.shape):
        prior[classes] += (1 - task.bursty_share) * shares[list(classes)].prod()
    return prior


@pytest.mark.parametrize(
    ("reference", "keys"),
    [
        ("ideal", {"burst": 2, "bursty_share": 0.6}),
        ("ideal", {"burst": 4}),
        ("ideal", {"burst": 1, "bursty_share": 0.5, "labels": 2, "shots": 3}),
        ("in_weights", {"bursty_share": 0}),
    ],
)
def test_references_match_a_sum_over_every_list_of_classes(reference, keys):
    task = items(**SMALL | keys)
    prompts, prior = task.sample(4, Stream(0, "test")), prior_over_classes(task)
    found, labels = (
        ask(task.references()[reference], prompts).probabilities,
        np.arange(4) % task.labels,
    )
    normals = [multivariate_normal(mean / 1.64**0.5, 0.64 / 1.64 / 2) for mean in task.means]
    for row in range(4):
        joint = prior
        for item, label in zip(prompts.x[row], prompts.y[row].tolist(), strict=True):
            joint = np.tensordot([one.pdf(item) for one in normals] * (labels == label), joint, 1)
        by_label = np.bincount(labels, joint * [one.pdf(prompts.queries[row]) for one in normals])
        expected = by_label / by_label.sum()
        assert found[row, 0].numpy() == pytest.approx(expected[1] if task.labels == 2 else expected)


def test_in_context_weighs_each_item_by_the_odds_of_a_shared_class():
    task = items(**SMALL)
    prompts = task.new_classes(1, Stream(0, "test"))
    shared = multivariate_normal(cov=np.kron([[1, 1 / 1.64], [1 / 1.64, 1]], np.eye(2) / 2))
    alone, query = multivariate_normal(cov=np.eye(2) / 2), prompts.queries[0, 0]
    odds = [shared.pdf([*item, *query]) / alone.pdf(item) for item in prompts.x[0]]
    expected = np.bincount(prompts.y[0].long(), odds, 3) / sum(odds)
    assert ask(task.references()["in_context"], prompts).probabilities[0, 0] == pytest.approx(
        expected
    )


def test_training_prompts_follow_the_prior():
    task = items(**SMALL | {"dim": 32, "spread": 0.01, "bursty_share": 0.6})
    classes, counts = classes_of(task, task.sample(30_000, Stream(0, "test"))), np.zeros((4,) * 5)
    np.add.at(counts, tuple(classes.T.numpy()), 1 / 30_000)
    assert counts == pytest.approx(prior_over_classes(task), abs=0.006)


def test_each_test_tells_the_two_strategies_apart():
    task = items(classes=64, zipf=1)
    suites, names = list(task.suites(SuiteSpec("test", 100, 1))), ("in_context", "in_weights")
    found = [[one.score(task.references()[n])["accuracy"].mean() for n in names] for one in suites]
    assert np.allclose(found, [[1, 1], [1, 0], [1, 0], [0, 1]], atol=0.1)
    assert found[2] == [1, 0]
    classes = classes_of(task, next(suites[3].batches()))
    assert not (classes[:, :-1] == classes[:, -1:]).any()


def test_the_loss_is_on_the_query_alone(lively):
    config = RunConfig.parse({"data": {"kind": "items", **SMALL}, "model": {"width": 8}})
    network, prompts = lively(config), config.batch_at(1)
    logits = network.answer(prompts.x, prompts.y, prompts.queries).logits[:, 0]
    expected = -logits.log_softmax(1).gather(1, prompts.targets.long())[:, 0]
    assert torch.allclose(network.losses(prompts), expected, atol=1e-5)
