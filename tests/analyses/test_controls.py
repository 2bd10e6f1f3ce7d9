"""Each control, on predictors whose nature is known: it has to be able to fail."""

import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import for_task, parse_analysis
from icl_lab.core.answers import Answers
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.classifiers import Baseline
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import Ceiling
from icl_lab.tasks.arithmetic.references import Blind, Enumeration, TaskSelector
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.functions.bayes import Bayes, Selector
from icl_lab.tasks.functions.task import FunctionTask

DATA = FunctionTask()


def values(predictor, data, by, **keys):
    analysis = for_task(parse_analysis(keys), data)
    test = Evaluation(analysis, data)
    is_ceiling = predictor == "ceiling"
    scores = test.score(Ceiling.of(test.suites())) if is_ceiling else test.score_with(predictor)
    table = pd.DataFrame(analysis.summarise(scores, data))
    return table.set_index(by)["value"].sort_index()


def test_the_selector_is_found_to_select_and_the_blended_ideal_learner_is_not():
    keys = {"kind": "mixture", "contexts": 25}
    selecting, blending = (
        values(predictor, DATA, ["metric", "category"], **keys)["share_of_contexts"]
        for predictor in (Selector(DATA), Bayes(FunctionTask(regime="blended")))
    )
    assert selecting["LC"] + selecting["CC"] > 0.8
    assert blending["LC"] + blending["CC"] < 0.5 < blending["Target"]


def test_the_selector_chooses_by_least_error():
    keys = {"kind": "ambiguity", "contexts": 25, "replaced": [10]}
    assert values(Selector(DATA), DATA, "metric", **keys)["share_choosing_CC"] > 0.9


def test_the_three_references_are_three_predictors(tiny):
    """Off the training distribution the ideal learner is no ceiling."""
    config, keys = (
        tiny({"data.points": 50}),
        {"kind": "accuracy", "families": ["R"], "contexts": 25},
    )
    ceiling, ideal, selector = (
        values(predictor, config.data, "metric", **keys)["accuracy"]
        for predictor in ("ceiling", *(config.data.references()[n] for n in ("ideal", "selector")))
    )
    assert ceiling > 0.97
    assert ceiling - 0.05 > max(ideal, selector)
    assert ideal != selector


def test_the_ceiling_knows_the_rate_of_flips():
    keys = {"kind": "accuracy", "families": ["LC"], "contexts": 25, "flips": [0.5, 1]}
    found = values("ceiling", DATA, ["metric", "flip"], **keys)["accuracy"]
    assert found.tolist() == [pytest.approx(0.5, abs=0.1), pytest.approx(0.99, abs=0.01)]


def test_changed_labels_hurt_only_a_predictor_that_reads_them():
    keys = {"kind": "labels", "contexts": 100}
    reading = values(Baseline("logistic"), DATA, ["family", "labels"], **keys)["LC"]
    assert reading["unchanged"] == pytest.approx(1 - reading["inverted"], abs=1e-3)
    assert reading["unchanged"] > 0.95
    assert reading[["shuffled", "random"]].tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    counting = values(Baseline("majority"), DATA, ["family", "labels"], **keys)["CC"]
    assert counting["shuffled"] == counting["unchanged"] > counting["random"] + 0.05


def test_distance_is_the_gap_between_two_probabilities(predictor_of):
    analysis = parse_analysis({"kind": "context_length", "contexts": 3, "lengths": [0, 4]})
    low, high = (
        Evaluation(analysis, DATA).score_with(
            predictor_of(lambda x, y, q, p=p: torch.full(q.shape[:2], p).logit())
        )
        for p in (0.2, 0.9)
    )
    assert [row["value"] for row in analysis.against(low, high, DATA)] == pytest.approx([0.7] * 4)
    assert [row["value"] for row in analysis.against(low, low, DATA)] == [0] * 4


@pytest.mark.parametrize(("kind", "lengths"), [("tuned", {4, 30}), ("gpt2", {4})])
def test_only_a_model_without_positions_is_tested_on_longer_contexts(tiny, kind, lengths):
    config = tiny({"model.kind": kind})
    analysis = parse_analysis(
        {"kind": "context_length", "contexts": 2, "lengths": [4], "longer": [30]}
    )
    scores = Evaluation(analysis, config.data).score_with(ModelPredictor(config.new_network()))
    assert set(scores["context_points"]) == lengths


@pytest.mark.parametrize("layout", ["interleaved", "paired"])
def test_patching_follows_the_donor_where_the_labels_are_and_where_they_end(tiny, lively, layout):
    config = tiny({"model.layout": layout})
    predictor, by = ModelPredictor(lively(config)), ["metric", "family", "tokens", "layer"]
    found = values(predictor, config.data, by, kind="patching")["follows_donor"]["LC"]
    assert found["context"][[0, 2]].tolist() == [1, 0]
    assert found["queries"][[0, 2]].tolist() == [0, 1]


def test_a_query_is_embedded_alike_in_both_prompts_even_if_x_depends_on_the_function(lively):
    @icl_lab.task
    class centred:
        def parameters(self, generator):
            return generator.normal(size=2)

        def sample(self, generator, parameters, points):
            x = parameters + generator.normal(size=(points, 2))
            return x, x @ parameters

    config = RunConfig.parse({"data": {"kind": "centred"}, "model": {"width": 8, "layers": 1}})
    model, by = ModelPredictor(lively(config)), ["metric", "tokens", "layer"]
    found = values(model, config.data, by, kind="patching", contexts=10)["follows_donor"]
    assert (found["queries"].tolist(), found["context"].tolist()) == ([0, 1], [1, 0])


@pytest.mark.parametrize("kind", ["encoder_decoder", "decoder"])
def test_patching_an_arithmetic_model_has_a_place_that_carries_the_answer(tiny_sums, lively, kind):
    config, by = tiny_sums({"model.kind": kind}), ["metric", "split", "layer", "tokens"]
    found = values(ModelPredictor(lively(config)), config.data, by, kind="patching", contexts=50)
    embedding = found["follows_donor"]["held out"][0]
    assert (embedding.min(), embedding.max()) == (0, 1)


def test_a_head_without_queries_or_keys_looks_evenly_at_the_past(tiny, lively):
    config = tiny()
    network = lively(config).requires_grad_(False)
    network.layers[0].mixer.qkv.weight[:8] = 0  # the queries of head 0
    analysis = parse_analysis({"kind": "attention", "contexts": 5})
    scores = (
        Evaluation(analysis, config.data)
        .score_with(ModelPredictor(network))
        .query("site == 'layers.0'")
    )
    gaps = (scores["weight"] - (scores["seen"] <= scores["token"]) / (scores["token"] + 1)).abs()
    even, uneven = gaps.groupby(scores["head"]).max()
    assert even < 1e-4 < 0.01 < uneven


def test_mistakes_name_the_task_that_a_predictor_answers_with(tiny_sums):
    data = tiny_sums({"data.shots": 8}).data
    everything = Enumeration(data, ArithmeticTask.parse({}))

    class FarOff:
        def predict(self, x, y, queries):
            return Answers(everything.predict(x, y, queries).predictions + 3 * queries[..., 0])

    class Garbled:
        def predict(self, x, y, queries):
            return Answers(-1.0 - queries[..., 0])

    for predictor, category in (
        (everything, "few are wrong"),
        (TaskSelector(data), "the selector's task"),
        (FarOff(), "another task"),
        (Garbled(), "no task"),
    ):
        assert values(predictor, data, "category", kind="mistakes", contexts=20)[category] == 1


def test_the_null_ignores_the_context(tiny_sums):
    data = tiny_sums().data
    prompts = data.batch(5, 0, 1)
    first, second = (
        Blind(data).predict(prompts.x, y, prompts.queries) for y in (prompts.y, -prompts.y)
    )
    assert first.predictions.equal(second.predictions)


def test_identifiability_meets_a_count_over_every_one_digit_example():
    """Naming a task that fits is right once for each distinct z that (x, y) can give."""
    digits = range(10)
    distinct = [
        len({a * x + b * y for a in digits for b in digits}) for x in digits for y in digits
    ]
    keys = {"kind": "identifiability", "digits": 1, "shots": [0, 1], "contexts": 2000}
    found = values("ceiling", ArithmeticTask.parse({}), ["metric", "shots"], **keys)["task_named"]
    assert found.tolist() == [pytest.approx(0.01), pytest.approx(sum(distinct) / 1e4, abs=0.02)]
