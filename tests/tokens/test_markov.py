import json
from itertools import pairwise, product
from math import lgamma
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import integrate, special

import icl_lab
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.runs.task_kinds import parse_task
from icl_lab.tasks.markov.chains import stationary

SEQUENCE = [0, 1, 1, 2, 0, 1, 1, 0, 1]


def markov(**keys):
    return parse_task({"kind": "markov", **keys})


def answers(task, name, tokens):
    return task.references()[name].probabilities(torch.tensor([tokens]), 0)[0].numpy()


def by_enumeration(chance_of, tokens, states):
    """Each answer, from the chance of the sequence with each possible next token."""
    ends = range(1, len(tokens) + 1)
    joint = np.array([[chance_of([*tokens[:end], s]) for s in range(states)] for end in ends])
    return joint / joint.sum(1, keepdims=True)


def long_run_shares(rows, states, order):
    """By running the chain on, with histories as tuples."""
    histories = list(product(range(states), repeat=order))
    moves = np.zeros((len(histories),) * 2)
    for (index, history), token in product(enumerate(histories), range(states)):
        moves[index, histories.index((*history[1:], token))] = rows[index, token]
    return dict(zip(histories, np.linalg.matrix_power(moves, 4096)[0], strict=True))


@pytest.mark.parametrize(("order", "alpha"), [(1, 1.0), (2, 0.3)])
def test_bayes_follows_the_dirichlet_marginal_likelihood(order, alpha):
    def chance_of(tokens):
        counts = np.zeros((3,) * (order + 1))
        for end in range(order, len(tokens)):
            counts[tuple(tokens[end - order : end + 1])] += 1
        rows = counts.reshape(-1, 3) + alpha
        return np.exp(sum(sum(map(lgamma, row)) - lgamma(row.sum()) for row in rows))

    found = answers(markov(states=3, order=order, concentration=alpha), "ideal", SEQUENCE)
    assert found == pytest.approx(by_enumeration(chance_of, SEQUENCE, 3))


def test_lower_orders_count_shorter_histories():
    task = markov(states=3, order=2)
    assert task.usual_references == ("uniform", "unigram", "bigram", "trigram")
    assert answers(task, "unigram", SEQUENCE)[-1] == pytest.approx(np.array([4, 6, 2]) / 12)
    assert answers(task, "bigram", SEQUENCE)[-1] == pytest.approx(np.array([2, 3, 2]) / 7)
    assert answers(task, "uniform", SEQUENCE) == pytest.approx(np.full((9, 3), 1 / 3))


@pytest.mark.parametrize("start", ["uniform", "stationary"])
@pytest.mark.parametrize("order", [1, 2])
def test_retrieval_sums_over_the_pool(order, start):
    task = markov(states=3, order=order, start=start, pool=4)
    pool = task.pool_chains().rows.numpy()
    shares = [long_run_shares(rows, 3, order) for rows in pool]

    def chance_of(tokens):
        total = 0
        for rows, share in zip(pool, shares, strict=True):
            chance = share[tuple(tokens[:order])] if start == "stationary" else 1
            for end in range(order, len(tokens)):
                chance *= rows.reshape((3,) * (order + 1))[tuple(tokens[end - order : end + 1])]
            total += chance
        return total

    assert answers(task, "ideal", SEQUENCE) == pytest.approx(by_enumeration(chance_of, SEQUENCE, 3))

    of_tokens = [[sum(p for h, p in one.items() if h[0] == t) for t in SEQUENCE] for one in shares]
    weights = np.prod(of_tokens, 1)
    last_rows = pool.reshape(4, *(3,) * (order + 1))[:, *SEQUENCE[-order:]]
    expected = weights @ last_rows / weights.sum()
    assert answers(task, "unigram_retrieval", SEQUENCE)[-1] == pytest.approx(expected)


def test_a_stationary_start_is_weighed_as_quadrature_does():
    def chance_of(tokens):
        def density(up, down):
            rows, first = [[1 - up, up], [down, 1 - down]], [down, up][tokens[0]] / (up + down)
            for before, token in pairwise(tokens):
                first *= rows[before][token]
            return first

        return integrate.dblquad(density, 0, 1, 0, 1, epsabs=1e-7)[0]

    tokens, task = [0, 0, 1, 1, 0], markov(start="stationary")
    found = answers(task, "ideal", tokens)
    assert found == pytest.approx(by_enumeration(chance_of, tokens, 2), abs=2e-4)
    assert abs(found - answers(task, "bigram", tokens)).max() > 0.1


def test_a_stationary_start_of_a_higher_order_agrees_with_a_large_pool():
    keys, tokens = {"order": 2, "start": "stationary"}, [0, 0, 1, 0, 0]
    of_pool = answers(markov(**keys, pool=100_000), "ideal", tokens)
    assert answers(markov(**keys), "ideal", tokens) == pytest.approx(of_pool, abs=5e-3)


def test_sequences_follow_their_own_chain():
    task = markov(order=2, start="stationary", pool=1, length=3)
    prompts, rows = task.sample(20_000, Stream(0, "test")), task.pool_chains().rows[0].numpy()
    whole = torch.cat([prompts.tokens, prompts.targets], 1).numpy()
    assert (prompts.context_targets.numpy() == whole[:, 1:3]).all()
    assert prompts.parameters[0].numpy() == pytest.approx(rows.flatten())
    shares = long_run_shares(rows, 2, 2)
    for a, b, c, d in product(range(2), repeat=4):
        expected = shares[a, b] * rows[2 * a + b, c] * rows[2 * b + c, d]
        assert (whole == [a, b, c, d]).all(1).mean() == pytest.approx(expected, abs=0.012)


def test_peaked_chains_still_have_a_stationary_distribution():
    rows = markov(states=4, concentration=0.01).new_chains(500, Stream(0, "test")).rows
    shares = stationary(rows)
    assert torch.allclose((shares[:, None] @ rows)[:, 0], shares, atol=1e-6)


def test_the_kl_is_from_the_row_of_the_last_token():
    task = markov(states=3, length=6)
    (suite,) = task.suites(SuiteSpec("test", 20, 1))
    (prompts,) = suite.batches()
    expected = [
        special.rel_entr(rows.reshape(3, 3)[tokens[-1]], answers(task, "unigram", tokens)[-1]).sum()
        for rows, tokens in zip(prompts.parameters.numpy(), prompts.tokens.tolist(), strict=True)
    ]
    assert list(suite.score(task.references()["unigram"])["kl"]) == pytest.approx(
        expected, abs=1e-6
    )
    assert prompts.first_points(2).tokens.equal(prompts.tokens[:, :3])


def test_a_pool_is_tested_on_its_own_chains_and_on_new_ones():
    task = markov(states=4, pool=2)
    kl = {
        (suite.name, name): suite.score(task.references()[name])["kl"].mean()
        for suite in task.suites(SuiteSpec("test", 50, 1))
        for name in ("retrieval", "bigram")
    }
    assert kl["pool", "retrieval"] < 1e-3 < kl["pool", "bigram"]
    assert kl["new chains", "retrieval"] > 3 * kl["new chains", "bigram"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"states": 100, "order": 2}, "is over 65,536"),
        ({"order": 3, "length": 3}, "must be over the order"),
        ({"states": 20, "order": 2, "pool": 2}, "up to 256, not 400"),
        ({"pool": 10**8}, "at most 5,000,000"),
    ],
)
def test_sizes_past_a_limit_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        markov(**keys)


def test_lines_are_sampled_and_answered(icl):
    Path("run.yaml").write_text("data: {kind: markov, length: 5}")
    line = json.loads(icl("sample", "run.yaml", "--count", 1)[1])
    assert line["tokens"][1:] == line["targets"][:-1]
    assert (len(line["targets"]), len(line["parameters"])) == (5, 4)

    Path("lines").write_text('{"tokens": [0, 1, 1]}\n\n{"tokens": []}\n{"tokens": [1]}\n')
    first, empty, single = map(
        json.loads, icl("predict", "bayes:run.yaml", "lines")[1].splitlines()
    )
    assert first["predictions"] == [0, 0, 1]
    assert np.allclose(first["probabilities"], [[0.5, 0.5], [0.5, 0.5], [1 / 3, 2 / 3]])
    assert (empty, single["predictions"]) == ({"predictions": [], "probabilities": []}, [0])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"tokens": [0, 2]}, "tokens.1 is 2"),
        ({"tokens": [0.5]}, "tokens.0 is 0.5"),
        ({"tokens": [[0], [1, 1]]}, "tokens.0: should be a valid number"),
        ({"x": [], "y": [], "queries": []}, "tokens: this key is missing"),
        ({"tokens": [0] * 10_001}, "10001 tokens is too long"),
    ],
)
def test_a_wrong_line_is_named(icl, line, cause):
    Path("run.yaml").write_text("data: {kind: markov}")
    Path("lines").write_text(json.dumps(line))
    code, _, messages = icl("predict", "bayes:run.yaml", "lines")
    assert (code, cause in messages, "line 1" in messages) == (2, True, True), messages


def test_a_large_stationary_prior_has_no_bayes_predictor(tmp_path):
    (tmp_path / "run.yaml").write_text("data: {kind: markov, states: 11, start: stationary}")
    with pytest.raises(InputError, match="has no bayes"):
        icl_lab.load(f"bayes:{tmp_path}/run.yaml")
