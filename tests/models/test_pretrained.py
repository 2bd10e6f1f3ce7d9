"""A tiny random T5 of ByT5's shape under ByT5's own tokenizer, and the real t5-small."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers

from icl_lab.core.prompts import ask
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware
from icl_lab.training.trainer import Trainer

CPU = Hardware("cpu", 1)
T5_SMALL = {"model.kind": "hf", "model.name": "google-t5/t5-small"}


@pytest.fixture(scope="module")
def copier(tiny_sums, byt5):
    """Trained until it gets some of z = x right, and some wrong."""
    keys = {"data.coefficients": [[1], [0]], "data.shots": 0, "data.digits": 2, "data.test": None}
    recipe = {"train.recipe": "tuned", "train.steps": 150, "train.batch_size": 32}
    config = tiny_sums(byt5 | keys | recipe)
    CPU.activate()
    trainer = Trainer(config.new_network(), config.train, "fp32")
    for step in range(1, 151):
        trainer.advance(config.batch_at(step))
    return trainer.network.eval(), config.data.batch(100, 1, 1)


def test_the_model_is_given_the_papers_bytes(tiny_sums, byt5):
    network = tiny_sums(byt5).new_network()
    x, y = torch.tensor([[[132, 5532], [355, 22]]]), torch.tensor([[5796, 732]])
    tokens = network.text.encode(network.text.prompts(x, y, torch.tensor([[[4412, 3356]]])))
    expected = [byte + 3 for byte in b"(%?{,<<?{,<@$>),(?<<,{{,@?{),(!!%{,??<>)"]
    assert tokens["input_ids"].tolist() == [[*expected, 1]]


def test_generation_equals_teacher_forced_scoring(copier):
    network, prompts = copier
    generated = (ask(ModelPredictor(network), prompts).predictions == prompts.targets)[:, 0]
    logits, labels = network.answer_logits(prompts)
    assert generated.equal(((logits.argmax(-1) == labels) | (labels < 0)).all(1))
    assert 10 < generated.sum() < 100


def test_the_module_gives_the_logits_of_what_it_writes_with_gradients(copier):
    network, prompts = copier
    prompts = prompts.rows(slice(8))
    logits, written = network(*prompts.inputs), ask(ModelPredictor(network), prompts).predictions
    texts = network.text.decode(logits[:, 0].argmax(-1))
    assert list(map(network.text.notation.read, texts)) == written[:, 0].tolist()
    (gradient,) = torch.autograd.grad(logits.sum(), network.model.shared.weight)
    assert gradient.any()


def test_a_padded_batch_gives_each_prompts_own_answer_state_and_loss(copier):
    network, prompts = copier
    prompts, predictor = prompts.rows(slice(12)), ModelPredictor(network)
    assert len(set(map(len, network.text.prompts(prompts.x, prompts.y, prompts.queries)))) > 1
    answers, losses = ask(predictor, prompts).predictions, network.losses(prompts)
    states = predictor.states(prompts)
    for row in range(12):
        one = prompts.rows(slice(row, row + 1))
        torch.testing.assert_close(ask(predictor, one).predictions[0], answers[row], equal_nan=True)
        torch.testing.assert_close(network.losses(one)[0], losses[row])
        ids = network.text.encode(network.text.prompts(one.x, one.y, one.queries))["input_ids"]
        last = network.model.encoder(ids).last_hidden_state[0]
        torch.testing.assert_close(states["eos"][2][row], last[-1])
        torch.testing.assert_close(states["mean"][2][row], last.mean(0))


def test_a_long_answer_is_not_cut_short(tiny_sums, byt5):
    network = tiny_sums(byt5 | {"data.notation": "words"}).new_network()
    text = network.text.encode([network.text.notation.write(777_777_777_777)])["input_ids"][0]
    script = iter(torch.nn.functional.one_hot(text, 384).float())
    network.model.lm_head.register_forward_hook(lambda *_: next(script)[None, None])
    prompts = tiny_sums().data.batch(1, 0, 1)
    assert ask(ModelPredictor(network), prompts).predictions.item() == 777_777_777_777


def test_a_run_resumes_exactly_and_opens_untied_without_its_source(tiny_sums, byt5, tmp_path):
    source = shutil.copytree(byt5["model.name"], tmp_path / "source")
    keys = {"model.name": str(source), "train.checkpoint_seconds": 0, "train.keep": "last"}
    config = tiny_sums(byt5 | keys)
    whole, resumed = (Run(config, RunFolder(tmp_path / name)) for name in "ab")
    whole.train(CPU)

    def stop(step):
        if step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        resumed.train(CPU, stop)
    resumed.train(CPU)
    assert resumed.folder.status().digest == whole.folder.status().digest

    shutil.rmtree(source)
    network = Run.open(tmp_path / "b").predictor().network.eval()
    assert (network.model.lm_head.weight - network.model.shared.weight).abs().mean() > 0.1
    loss = network.losses(next(config.data.validation_batches(4))).mean().item()
    assert loss == pytest.approx(whole.final_metrics()["value"].iloc[0], rel=1e-6)


def test_a_run_is_refused_once_its_pretrained_folder_holds_other_weights(tiny_sums, byt5, tmp_path):
    source = shutil.copytree(byt5["model.name"], tmp_path / "source")
    run = Run(tiny_sums(byt5 | {"model.name": str(source)}), RunFolder(tmp_path / "run"))
    run.record([])
    check = Study.of_one(run).check_runs
    (source / "model.safetensors").touch()  # as a copy would
    check()
    model = run.config.new_network().model
    model.lm_head.weight.data += 1
    model.save_pretrained(source)
    with pytest.raises(InputError, match="began from other files"):
        check()
    shutil.rmtree(source)  # finished work does without it
    check()


def test_dropout_is_on_in_training_and_differs_by_step(tiny_sums, byt5):
    config, losses = tiny_sums(byt5 | {"train.lr": 1e-30}), []
    trainer = Trainer(config.new_network(), config.train, "fp32")
    trainer._check_loss = lambda _, loss: losses.append(loss)
    for _ in range(2):
        trainer.advance(config.batch_at(1))
    assert losses[0] != losses[1]


@pytest.mark.parametrize("name", ["data.digits", "data.shots"])
def test_a_prompt_that_is_too_long_is_refused(tiny_sums, byt5, name):
    keys = byt5 | {"model.max_tokens": 34}
    tiny_sums(keys).check_model()
    with pytest.raises(InputError, match="tokens is too long"):
        tiny_sums(keys | {name: 3}).check_model()


@pytest.mark.parametrize("part", ["T5Model", "T5EncoderModel"])
def test_a_model_saved_without_its_head_is_refused(tiny_sums, byt5, tmp_path, part):
    getattr(transformers, part).from_pretrained(byt5["model.name"]).save_pretrained(tmp_path)
    transformers.ByT5Tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"lack weights|cannot load"):
        tiny_sums(byt5 | {"model.name": str(tmp_path)}).check_model()


def test_a_model_of_another_architecture_is_refused(tiny_sums, tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="as a sequence-to-sequence model"):
        tiny_sums({"model.kind": "hf", "model.name": str(tmp_path)}).check_model()


@pytest.mark.slow
def test_t5_small_is_refused_the_cipher_with_the_characters_that_it_lacks(tiny_sums):
    with pytest.raises(InputError, match=r"cannot write these characters: < \^ \{ "):
        tiny_sums(T5_SMALL).check_model()


@pytest.mark.parametrize("notation", ["digits", "words"])
@pytest.mark.slow
def test_t5_small_writes_every_answer_in_plain_notations(tiny_sums, notation):
    config = tiny_sums(T5_SMALL | {"data.notation": notation})
    config.check_model()
    text, numbers = config.new_network().text, list(range(0, 200_000, 37))
    decoded = text.decode(text.encode(list(map(text.notation.write, numbers)))["input_ids"])
    assert list(map(text.notation.read, decoded)) == numbers


@pytest.mark.slow
def test_t5_small_is_fine_tuned_on_digits(tiny_sums):
    config = tiny_sums(T5_SMALL | {"data.notation": "digits", "data.shots": 0, "train.lr": 1e-3})
    prompts = config.data.batch(2, 0, 1)
    prompts = replace(prompts, targets=torch.full_like(prompts.targets, 1234))
    trainer = Trainer(config.new_network(), config.train, "fp32")
    predictor = ModelPredictor(trainer.network)
    assert not (ask(predictor, prompts).predictions == 1234).any()
    for _ in range(10):
        trainer.advance(prompts)
    assert (ask(predictor, prompts).predictions == 1234).all()
