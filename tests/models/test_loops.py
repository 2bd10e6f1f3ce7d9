"""A looped model against the same model with its loop written out."""

import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation

LAYERS, LOOPS = 2, 3
POINTS, SUMS = {"kind": "regression", "points": 5}, {"kind": "arithmetic", "digits": 1, "shots": 2}
MODELS = {
    "tuned": (POINTS, {}),
    "gpt2": (POINTS, {"kind": "gpt2"}),
    "mamba2": (POINTS, {"mixer": "mamba2", "conv": 2}),
    "set": (POINTS, {"kind": "set"}),
    "tokens": ({"kind": "markov", "length": 6}, {}),
    "decoder": (SUMS, {"kind": "decoder"}),
    "encoder_decoder": (SUMS, {"decoder_layers": LAYERS}),
}


def config_of(name, **keys):
    data, model = MODELS[name]
    model = {"width": 8, "heads": 2, "layers": LAYERS} | model | keys
    return RunConfig.parse({"data": data, "model": model})


def unrolled(name, looped):
    """A plain model of six blocks with copied weights, which torch's hooks give its input again."""
    depths = {key: LAYERS * LOOPS for key in ("layers", *MODELS[name][1]) if "layers" in key}
    network, weights = config_of(name, **depths).new_network(), looped.state_dict()

    def source(key):
        return ".".join(str(int(p) % LAYERS) if p.isdecimal() else p for p in key.split("."))

    network.load_state_dict({key: weights[source(key)] for key in network.state_dict()})
    for stack in (part for part in network.children() if isinstance(part, torch.nn.ModuleList)):
        first = []
        stack[0].register_forward_pre_hook(lambda _, given, first=first: first.append(given[0]))
        for block in list(stack)[LAYERS::LAYERS]:
            block.register_forward_pre_hook(
                lambda _, given, first=first: (given[0] + first[-1], *given[1:])
            )
    return network


@pytest.mark.parametrize("name", MODELS)
def test_outputs_sites_and_gradients_are_those_of_the_unrolled_model(name, lively):
    config = config_of(name, loops=LOOPS)
    looped, prompts = lively(config), config.batch_at(1).rows(slice(3))
    plain = unrolled(name, looped)
    torch.testing.assert_close(looped(*prompts.inputs), plain(*prompts.inputs))
    assert looped.site_names == plain.site_names
    torch.testing.assert_close(
        *(one.activations(one.site_names, prompts) for one in (looped, plain))
    )
    depths = {key: LAYERS * LOOPS for key in ("layers", *MODELS[name][1]) if "layers" in key}
    deep = config_of(name, **depths).model
    assert config.model.state_size(config.data) == deep.state_size(config.data)
    assert config.model.state_layers(config.data) == deep.state_layers(config.data)

    for network in (looped, plain):
        network.losses(prompts).sum().backward()
    stack = "encoder" if name == "encoder_decoder" else "layers"
    copies = [block.up.weight.grad for block in list(getattr(plain, stack))[::LAYERS]]
    torch.testing.assert_close(getattr(looped, stack)[0].up.weight.grad, sum(copies))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("tuned", {"kind": "probe", "contexts": 30, "layers": [], "shuffled": False}),
        ("tuned", {"kind": "path_patching", "contexts": 4, "receiver": "layers.4.k"}),
        ("set", {"kind": "heads", "contexts": 2, "queries": 2}),
        ("tokens", {"kind": "attention", "contexts": 2}),
        ("decoder", {"kind": "logit_lens", "contexts": 4, "queries": 1}),
        ("encoder_decoder", {"kind": "patching", "contexts": 4, "decoder": True}),
    ],
    ids=lambda given: given["kind"] if isinstance(given, dict) else given,
)
def test_each_pass_is_a_layer_of_an_analysis(name, keys, lively):
    config = config_of(name, loops=LOOPS)
    looped, evaluation = lively(config), Evaluation.of(parse_analysis(keys), config)
    networks = looped, unrolled(name, looped)
    pd.testing.assert_frame_equal(*(evaluation.score_with(ModelPredictor(one)) for one in networks))


def test_loops_add_no_weights_and_one_loop_is_the_plain_run(tmp_path):
    plain, looped = config_of("gpt2"), config_of("gpt2", loops=LOOPS)
    assert "loops" not in plain.model.identity()
    assert config_of("gpt2", loops=1).id == plain.id != looped.id
    torch.testing.assert_close(*(one.new_network().state_dict() for one in (plain, looped)))

    train = {"steps": 1, "batch_size": 2, "validation_contexts": 2}
    run = {"data": POINTS, "model": {"width": 8, "layers": 1, "loops": 2}, "train": train}
    icl_lab.train(run, tmp_path, threads=1, quiet=True)
    assert icl_lab.load(tmp_path).sites[-1] == "layers.1.residual"
