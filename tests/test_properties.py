"""What must hold for any config, any prompt and any scores."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from icl_lab.config.files import parse_yaml, to_yaml
from icl_lab.config.overrides import assign, flatten
from icl_lab.core import jsonl
from icl_lab.core.public_form import parse_inputs
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals

POINTS = {"dim": st.integers(3, 6), "points": st.integers(1, 9)}
DATA = st.one_of(
    st.fixed_dictionaries(
        {
            "families": st.lists(st.sampled_from(["LC", "CC", "R", "GQ"]), min_size=1, unique=True),
            "regime": st.sampled_from(["vanilla", "blended", "noisy"]),
            **POINTS,
        }
    ),
    st.fixed_dictionaries(
        {
            "kind": st.just("regression"),
            "families": st.sampled_from(["linear", "sparse", "relu", "tree"]),
            "scale": st.floats(1e-6, 1e6),
            **POINTS,
        }
    ),
    st.fixed_dictionaries(
        {
            "kind": st.just("arithmetic"),
            "digits": st.integers(1, 12),
            "shots": st.integers(0, 16),
            "notation": st.sampled_from(["cipher", "digits", "words"]),
        }
    ),
)
RUNS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**63 - 1),
        "data": DATA,
        "train": st.fixed_dictionaries({"batch_size": st.just(3), "lr": st.floats(1e-30, 1e30)}),
    }
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(RUNS)
def test_a_run_keeps_its_id_when_stored_or_written_in_capitals(keys):
    config = RunConfig.parse(keys)
    assert RunConfig.parse(parse_yaml(to_yaml(config.model_dump(mode="json")))).id == config.id
    assert RunConfig.parse(parse_yaml(to_yaml(keys).upper())).id == config.id
    assert RunConfig.parse(keys | {"seed": keys["seed"] ^ 1}).id != config.id


@given(RUNS, st.data())
def test_any_value_of_any_key_is_taken_or_refused_with_a_message(keys, data):
    paths = list(flatten(RunConfig.parse(keys).model_dump()))
    for path in data.draw(st.lists(st.sampled_from(paths), min_size=5, max_size=5)):
        try:
            found = RunConfig.parse(assign(keys, {path: data.draw(JUNK)})).id
        except InputError as error:
            found = str(error)
        assert found


@given(RUNS)
def test_a_sampled_prompt_is_read_back_exactly(keys):
    config = RunConfig.parse(keys)
    batch = config.batch_at(1)
    spaces = config.data.x_space, config.data.y_space
    for row, line in enumerate(map(json.dumps, batch.lines(*spaces))):
        content = jsonl.parse_line(line)
        read = parse_inputs(*spaces, *jsonl.read_prompt(content, spaces[0].dim))
        parts = batch.x, batch.y, batch.queries, batch.targets
        targets = torch.tensor([content["targets"]], dtype=torch.float64)
        for found, part in zip([*read, targets], parts, strict=True):
            assert found[0].to(part.dtype).equal(part[row])
    assert row == 2


@given(st.dictionaries(st.sampled_from(["x", "y", "queries"]), JUNK, min_size=1, max_size=1))
def test_any_line_is_a_prompt_of_finite_numbers_or_is_refused(changed):
    line = json.dumps({"x": [[1]], "y": [1], "queries": [[2]]} | changed)
    try:
        prompt = jsonl.read_prompt(jsonl.parse_line(line), 1)
    except InputError:
        return
    assert all(part.isfinite().all() for part in prompt)
    assert prompt[0].shape[:2] == prompt[1].shape


SCORES = st.lists(st.floats(0, 1, width=32), min_size=2, max_size=30)


@given(SCORES, st.floats(0.01, 100), st.floats(-100, 100))
def test_a_mean_and_its_interval_follow_the_scores_units(scores, scale, shift):
    plain = intervals.mean(scores)
    moved = intervals.mean(scale * np.array(scores[::-1]) + shift)
    assert plain.ci_low <= plain.value <= plain.ci_high
    assert moved[:3] == pytest.approx(scale * np.array(plain[:3]) + shift, abs=1e-6)


@given(st.lists(st.booleans(), min_size=1, max_size=50))
def test_a_share_is_never_certain_mirrors_its_opposite_and_narrows_with_more(outcomes):
    found, opposite = intervals.share(outcomes), intervals.share(np.logical_not(outcomes))
    more = intervals.share(outcomes * 2)
    assert 0 <= found.ci_low <= found.value <= found.ci_high <= 1
    assert 0 < more.ci_high - more.ci_low < found.ci_high - found.ci_low
    assert found.ci_low == pytest.approx(1 - opposite.ci_high)


@given(SCORES, st.lists(st.floats(-1, 1), min_size=2, max_size=5))
def test_more_seeds_never_hide_the_error_over_contexts(scores, shifts):
    one = intervals.mean(scores)
    over = intervals.over_seeds_and_contexts(np.add.outer(shifts, scores))
    assert over.ci_high - over.ci_low >= one.ci_high - one.ci_low - 1e-9
