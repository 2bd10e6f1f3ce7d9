"""A caller who has turned gradients off gets what anyone else gets."""

import pytest
import torch

import icl_lab
from icl_lab.references.regressors import REGRESSORS

WITHOUT_GRADIENTS = pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])


@WITHOUT_GRADIENTS
@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_gives_the_same_answers(name, mode):
    prompts = icl_lab.sample({"data": {"kind": "regression", "dim": 2, "points": 6}}, 1)

    def answers():
        regressor = icl_lab.load(name, kind="regression")
        return regressor.predict(prompts.x, prompts.y, prompts.queries).predictions

    with mode():
        found = answers()
        assert not torch.is_grad_enabled()
    assert found.equal(answers())


@WITHOUT_GRADIENTS
def test_training_gives_the_same_model(tiny_keys, tmp_path, mode, blank_figures):
    study = {"base": tiny_keys, "analyses": [{"kind": "accuracy", "contexts": 2, "references": []}]}
    with mode():
        icl_lab.train(tiny_keys, tmp_path / "alone", threads=1, quiet=True)
        icl_lab.run(study, tmp_path / "study", threads=1, quiet=True)
        assert not torch.is_grad_enabled()
    icl_lab.train(tiny_keys, tmp_path / "usual", threads=1, quiet=True)
    usual, *others = (path.read_bytes() for path in tmp_path.rglob("weights.safetensors"))
    assert others == [usual, usual]
