import pytest
import torch

import icl_lab
from icl_lab.store.locating import shipped_folders


@pytest.mark.parametrize("name", ["blended/vanilla", "regression/linear"])
def test_the_module_gives_the_predictors_outputs_with_their_gradients(name):
    predictor, prompts = icl_lab.load(f"trained:{name}"), icl_lab.sample(f"trained:{name}", 2)
    x, y, queries = prompts.x[:, 3:], prompts.y[:, 3:], prompts.x[:, :3]
    answers, module = predictor.predict(x, y, queries), predictor.module
    expected = answers.predictions.float() if answers.logits is None else answers.logits
    torch.testing.assert_close(module(x, y, queries), expected)

    module.double()
    asked = queries.double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda q: module(x.double(), y.double(), q), asked, fast_mode=True
    )


def test_the_module_of_a_token_task_takes_whole_sequences():
    predictor, tokens = icl_lab.load("trained:markov/two-states"), torch.tensor([[0, 1, 1, 0]])
    logits = predictor.module(tokens)
    torch.testing.assert_close(logits, predictor.predict_tokens(tokens).logits)
    logits[0, -1, 0].backward()
    assert all(weight.grad.any() for weight in predictor.module.parameters())


def test_the_module_of_arithmetic_gives_the_logits_of_each_digit():
    name = "trained:arithmetic/train3"
    predictor, prompts = icl_lab.load(name), icl_lab.sample(name, 4)
    logits = predictor.module(prompts.x, prompts.y, prompts.queries)
    digits = logits.argmax(-1)  # the lowest first
    z = (digits * 10 ** torch.arange(digits.shape[-1])).sum(-1)
    assert z.equal(predictor.predict(prompts.x, prompts.y, prompts.queries).predictions.long())
    logits.sum().backward()
    assert all(weight.grad is not None for weight in predictor.module.parameters())
    with pytest.raises(icl_lab.InputError, match="too long"):
        predictor.module(prompts.x + 10**4, prompts.y, prompts.queries)


@pytest.mark.parametrize("name", shipped_folders())
def test_every_shipped_model_has_gradients_even_if_it_was_loaded_without(name):
    with torch.inference_mode():
        predictor = icl_lab.load(f"trained:{name}")
    prompts = icl_lab.sample(f"trained:{name}", 2)
    prompt = prompts.x, prompts.y, prompts.queries
    with torch.inference_mode():
        predictor.predict(*prompt)
    inputs = (prompts.tokens,) if name.startswith("markov") else prompt
    predictor.module(*inputs).square().sum().backward()
    assert all(weight.grad.any() for weight in predictor.module.parameters())


def test_only_a_model_without_hooks_has_a_module():
    hooked = icl_lab.load("trained:regression/linear").with_hooks({"embedding": torch.zeros_like})
    for predictor, cause in ((icl_lab.load("knn"), "trained model"), (hooked, "hooks")):
        with pytest.raises(icl_lab.InputError, match=cause):
            _ = predictor.module
