import pytest
import torch

import icl_lab
from icl_lab.core.fingerprints import differ, fingerprint, of_prompts
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.store.migrations.prompts import upgraded_fingerprint

RECALL = {"kind": "recall", "vocabulary": 12, "pairs": 3, "length": 14}


@pytest.mark.parametrize(
    "keys",
    [{}, {"position_encoding": "learned"}, {"position_encoding": "relative", "mlp": "none"}]
    + [{"mixer": name, "conv": 3} for name in ("softmax", "mamba2", "gated_delta", "lstm")],
)
def test_an_answer_rests_on_its_token_and_those_before_it(lively, keys):
    config = RunConfig.parse({"data": RECALL, "model": {"width": 8, **keys}})
    model, tokens = ModelPredictor(lively(config)), config.batch_at(1).tokens[:3]

    def logits(context, end):
        return model.predict(tokens[:, :context], tokens[:, context:end]).logits

    whole = logits(0, 14)
    assert torch.allclose(logits(0, 9), whole[:, :9], atol=1e-4)
    assert torch.allclose(logits(6, 14), whole[:, 6:], atol=1e-4)
    tokens[:, 7] = (tokens[:, 7] + 1) % 12
    assert not torch.allclose(logits(6, 14)[:, 2], whole[:, 8], atol=1e-4)


def test_the_loss_is_over_the_scored_tokens_alone(lively):
    config = RunConfig.parse({"data": RECALL, "model": {"width": 8}})
    network, (suite,) = lively(config), config.data.suites(SuiteSpec("test", 5, 1))
    expected = suite.score(ModelPredictor(network))["log_loss"]
    assert network.losses(next(suite.batches())).tolist() == pytest.approx(list(expected), abs=1e-5)


def test_a_trained_run_answers_tokens_and_knows_its_limits(tmp_path):
    model = {"width": 8, "position_encoding": "learned"}
    run = {"data": RECALL, "model": model, "train": {"steps": 2, "validation_contexts": 4}}
    trained = icl_lab.train(run, tmp_path, threads=1, quiet=True)
    assert trained.predict_tokens([1, 7, 1]).probabilities.shape == (3, 12)
    assert trained.predict_tokens([[1], [2]]).predictions.shape == (2, 1)
    assert trained.predict_tokens([]).predictions.shape == (0,)
    with pytest.raises(InputError, match="has positions for 14"):
        trained.predict_tokens([1] * 15)
    with pytest.raises(InputError, match="takes labelled points"):
        icl_lab.load("knn").predict_tokens([1])


def test_users_see_a_sequence_as_x_followed_by_queries(tmp_path):
    (tmp_path / "run.yaml").write_text("data: {kind: markov, length: 6}")
    bigram = icl_lab.load(f"bigram:{tmp_path / 'run.yaml'}")
    prompts = icl_lab.sample(tmp_path / "run.yaml", 3)
    assert (prompts.x.shape, prompts.queries.shape) == ((3, 5, 1), (3, 1, 1))
    last = bigram.predict(prompts.x, prompts.y, prompts.queries).probabilities
    assert last.equal(bigram.predict_tokens(prompts.tokens).probabilities[:, -1:])


def test_a_stored_fingerprint_of_sequences_that_were_kept_as_points_still_matches():
    prompts = RunConfig.parse({"data": RECALL}).batch_at(1).rows(slice(2))
    stored = fingerprint([prompts.context, torch.zeros(2, 6), prompts.queries, prompts.targets])
    for batch, has_moved in ((prompts, False), (prompts.rows([1, 0]), True)):
        todays = of_prompts([batch])
        assert differ(upgraded_fingerprint(stored, todays), todays) == has_moved
