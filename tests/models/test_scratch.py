from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from icl_lab.core.prompts import ask
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import hooked
from icl_lab.tasks.arithmetic.models.spelling import spelling_of
from icl_lab.tasks.arithmetic.task import ArithmeticTask

SHAPES = [
    {"model.layout": "examples"},
    {"model.layout": "columns"},
    {"model.layout": "symbols", "data.shots": 0},
    {"model.kind": "decoder"},
    {"model.kind": "decoder", "data.shots": 0},
    {"model.kind": "decoder", "data.modulus": 7, "data.digits": 4},
    {"model.kind": "decoder", "model.layout": "symbols"},
    {"model.kind": "decoder", "data.coefficients": [[-3, 1], [2], [0, 4]], "data.test": None},
]


@pytest.fixture(params=SHAPES, ids=str)
def case(request, tiny_sums, lively):
    config = tiny_sums(request.param | {"data.queries": 3})
    return lively(config), config.batch_at(1)


def spell_z(network, z):
    return network.codec.spelling.spell_z(z)


def forced(network, prompts, z=None):
    symbols = spell_z(network, prompts.targets if z is None else z)
    return network.query_outputs(*prompts.inputs, symbols)


def test_generation_equals_teacher_forcing_on_what_was_generated(case):
    network, prompts = case
    answers = ask(ModelPredictor(network), prompts).predictions.long()
    assert forced(network, prompts, answers).argmax(-1).equal(spell_z(network, answers))


def test_no_symbol_is_predicted_from_itself_or_a_later_one(case):
    network, prompts = case
    reader, symbols = (
        partial(network.query_outputs, *prompts.inputs),
        spell_z(network, prompts.targets),
    )
    for place in range(symbols.shape[-1]):
        changed = symbols.clone()
        changed[..., place] = (changed[..., place] + 1) % 10
        moved = (reader(changed) != reader(symbols)).any(-1).flatten(0, 1).all(0).tolist()
        assert reader(changed)[:, :, : place + 1].equal(reader(symbols)[:, :, : place + 1])
        assert all(moved[place + 1 :])


@pytest.mark.parametrize("layout", ["columns", "symbols"])
def test_a_context_z_is_not_predicted_from_itself_or_a_later_example(tiny_sums, lively, layout):
    config = tiny_sums({"model.kind": "decoder", "model.layout": layout})
    network, prompts = lively(config), config.batch_at(1)
    y, answers = torch.zeros_like(prompts.y), spell_z(network, prompts.targets)
    before = network.answering_states(prompts.x, y, prompts.queries, answers)
    for place in range(4):
        changed = y + torch.tensor([0, 10**place])
        after = network.answering_states(prompts.x, changed, prompts.queries, answers)
        assert after[:, 0].equal(before[:, 0])
        assert after[:, 1, : place + 1].equal(before[:, 1, : place + 1])
        assert not after[:, 2].equal(before[:, 2])


def test_a_query_depends_on_its_own_context_alone(case):
    network, prompts = case
    together = forced(network, prompts)
    for row, column in ((0, 0), (5, 2)):
        one, which = prompts.rows(slice(row, row + 1)), slice(column, column + 1)
        one = replace(one, queries=one.queries[:, which], targets=one.targets[:, which])
        torch.testing.assert_close(
            forced(network, one)[0, 0], together[row, column], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("keys", [{"data.modulus": 7}, {"data.notation": "words"}])
def test_every_operand_is_read_before_a_z_that_is_not_columnwise(tiny_sums, lively, keys):
    config = tiny_sums({"model.kind": "decoder", "data.digits": 4} | keys)
    network, prompts = lively(config), config.batch_at(1)
    low, high = (
        forced(network, replace(prompts, queries=torch.full_like(prompts.queries, operand)))
        for operand in (1111, 9111)
    )
    assert not low[:, :, 0].equal(high[:, :, 0])


def test_every_site_is_on_the_path_to_the_answer(case):
    network, prompts = case
    before = forced(network, prompts)
    assert len(network.site_names) >= 5
    for name in network.site_names:
        with hooked(network, {name: torch.zeros_like}):
            assert not forced(network, prompts).equal(before), name


@pytest.mark.parametrize(
    ("kind", "site", "token"), [("encoder_decoder", "encoder", 2), ("decoder", "layers", 10)]
)
def test_states_are_those_of_the_named_token(tiny_sums, lively, kind, site, token):
    config, seen = tiny_sums({"model.kind": kind}), []
    network, prompts = lively(config), config.batch_at(1)
    with hooked(network, {f"{site}.0.residual": seen.append}):
        forced(network, prompts)
    states = ModelPredictor(network).states(prompts)
    assert [one.shape for one in states["eos"].values()] == [(8, 16)] * 3
    torch.testing.assert_close(states["eos"][1], seen[0][:, token], atol=1e-4, rtol=0)
    prompt = seen[0] if kind == "encoder_decoder" else seen[0][:, : token + 1]
    torch.testing.assert_close(states["mean"][1], prompt.mean(1), atol=1e-4, rtol=0)


@given(
    st.data(),
    st.sampled_from(["digits", "words"]),
    st.sampled_from([-9, 9, 500]),
    st.integers(1, 9),
)
def test_any_z_of_the_tasks_is_spelled_and_read_back(draw, notation, a, digits):
    data = ArithmeticTask.parse({"tasks": [[a, 9]], "digits": digits, "notation": notation})
    ends, spelling = data.z_range(data), spelling_of(data)
    z = torch.tensor([*ends, draw.draw(st.integers(*ends))])
    assert spelling.read(spelling.spell(z, spelling.z_places)).tolist() == z.tolist()


def test_words_that_are_no_number_give_no_answer():
    spelling = spelling_of(ArithmeticTask.parse({"notation": "words", "digits": 1}))
    seven = spelling.spell(torch.tensor(7), spelling.z_places)
    assert spelling.read(torch.stack([seven.flip(0), seven[[0, 0, 1, 1]], 0 * seven])).isnan().all()


def test_broken_weights_give_no_answer(case):
    network, prompts = case
    network.out.bias.data[:] = torch.nan
    assert ask(ModelPredictor(network), prompts).predictions.isnan().all()


def test_test_tasks_whose_z_does_not_fit_are_refused(tiny_sums):
    tiny_sums({"data.test.coefficients": [[50], [50]]}).check_model()
    with pytest.raises(InputError, match="z from 0 to 19800, which is too long"):
        tiny_sums({"data.test.coefficients": [[100], [100]]}).check_model()
