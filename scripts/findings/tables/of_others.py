"""The tables on the other studies, and the benchmark."""

import json
from functools import partial
from itertools import product

import pandas as pd
from stored import ROOT, Rows, estimate, results, score, verdicts

from icl_lab.bench.rows import percent, rounded
from tables.of_arithmetic import SPLITS


def architectures() -> Rows:
    tests = {
        "regression: error after 10 examples": ("regression", {"context_points": 10}),
        "LC (%)": ("classes", {"family": "LC"}),
        "CC (%)": ("classes", {"family": "CC"}),
        "parity after 20 examples (%)": ("parity", {"context_points": 20}),
        "arithmetic (%)": ("arithmetic", {"split": "validation"}),
    }

    def cell(task: str, where: dict[str, object]) -> str:
        if task == "regression":
            return score("architectures", 3, 1, experiment=task, metric="error", **where)
        return score("architectures", experiment=task, metric="accuracy", **where)

    yield ["mixer", *tests]
    for mixer in ("softmax", "linear", "mamba2", "delta", "gated_delta", "lstm", "gru"):
        cells = (cell(task, at | {"predictor": f"{task}-{mixer}"}) for task, at in tests.values())
        yield [f"`{mixer}`", *cells]
    best = (
        cell(task, at | {"predictor": "ceiling", "reference_for": f"{task}-softmax"})
        for task, at in tests.values()
    )
    yield ["the ceiling", *best]


def trained() -> Rows:
    yield ["model", "test", "its score", "the ceiling", "its ideal learner", "the null"]
    for model, family in product(("blended/vanilla", "blended/blended"), ("LC", "CC", "R")):
        of = partial(estimate, "trained", experiment="classes", metric="accuracy", family=family)
        others = (
            of(predictor=name, reference_for=model) for name in ("ceiling", "ideal", "majority")
        )
        yield [f"`{model}`", f"accuracy on {family} (%)", of(predictor=model), *others]
    for model, (split, test) in product(("arithmetic/train2", "arithmetic/train3"), SPLITS.items()):
        of = partial(estimate, "trained", experiment="arithmetic", split=split)
        others = (of(predictor=name, reference_for=model) for name in ("ceiling", "ideal", "blind"))
        yield [f"`{model}`", f"exact match on {test} (%)", of(predictor=model), *others]
    for model, metric, test, points, null in (
        ("regression/linear", "error", "error after 10 examples", 10, "zero"),
        ("markov/two-states", "kl", "KL after 100 tokens, in nats", 99, "uniform"),
    ):
        of = partial(estimate, "trained", 4, 1, metric=metric, context_points=points)
        best = of(predictor="ceiling")
        yield [f"`{model}`", test, of(predictor=model), best, "the ceiling", of(predictor=null)]


def language() -> Rows:
    names = "hf:HuggingFaceTB/SmolLM2-135M", "ceiling"
    yield ["accuracy (%), with its 95% interval", "SmolLM2-135M", "the ceiling", "the null"]
    of = partial(estimate, "blended/language", metric="accuracy")
    for family in ("LC", "CC"):
        scores = (of(predictor=name, family=family) for name in (*names, "majority"))
        yield [f"{family}, after 32 examples: 40 contexts of 10 queries", *scores]
    scores = (of(predictor=name, experiment="exact_match") for name in (*names, "blind"))
    yield ["one-digit arithmetic, after 4 examples: 200 prompts", *scores]


def diversity() -> Rows:
    pools = (4, 16, 64, 256, 1024, 4096)
    yield ["pool", *(f"{pool:,}" for pool in pools)]
    of = partial(score, "regression/diversity", 3, 1, experiment="diversity", shift="new_tasks")
    for label, where in {
        "squared distance from the pool's Bayes predictor": {"against": "ideal"},
        "squared distance from ridge": {"against": "ridge"},
        "error after 10 examples": {"metric": "error", "context_points": 10},
    }.items():
        yield [label, *(of(predictor=f"pool={pool}", **where) for pool in pools)]


def recall() -> Rows:
    counts = (4, 8, 16, 32, 64)
    yield ["accuracy (%)", "width", "state size", *(f"{count} pairs" for count in counts)]
    of = partial(score, "recall", metric="accuracy")
    runs = results("recall").dropna(subset="seed").drop_duplicates("predictor").to_dict("records")
    for run in runs:
        sizes = f"{run['model.width']:.0f}", f"{run['state_size']:,.0f}"
        scores = (of(predictor=run["predictor"], pairs=count) for count in counts)
        yield [f"`{run['model.mixer']}`", *sizes, *scores]
    guess = partial(of, predictor="any_value", reference_for=runs[0]["predictor"])
    yield ["guessing among the values shown", "", "", *(guess(pairs=count) for count in counts)]


def burstiness() -> Rows:
    accuracies = "accuracy on new classes", "accuracy on an absent class"
    yield ["in percent", *accuracies, "top induction score", "its chance level"]
    of = partial(score, "burstiness", experiment="accuracy", metric="accuracy", step=2500)
    induction = partial(score, "burstiness", metric="induction_score", step=2500)
    for run in results("burstiness").dropna(subset="seed")["predictor"].unique():
        scores = (of(predictor=run, split=split) for split in ("new classes", "absent class"))
        heads = (induction(predictor=run, group=one) for one in ("top induction head", "chance"))
        yield [f"`{run}`", *scores, *heads]


def markov_verdicts() -> Rows:
    return verdicts("markov")


def burstiness_verdicts() -> Rows:
    return verdicts("burstiness")


def recall_verdicts() -> Rows:
    return verdicts("recall")


def bench() -> Rows:
    folder = ROOT / "results/bench"
    machine = "{processor}, torch {torch}, transformers {transformers}".format_map(
        json.loads((folder / "bench.json").read_text())
    )
    yield [
        f"measure, on {machine}",
        "against",
        "icl-lab",
        "ratio",
        "share of the matrix rate",
        "note",
    ]
    for row in pd.read_csv(folder / "bench.csv").fillna({"note": ""}).to_dict("records"):
        figures = (f"{rounded(row[side])} {row['unit']}" for side in ("against", "found"))
        share = percent(row["share_of_matrix_rate"])
        yield [row["measure"], *figures, rounded(row["ratio"]), share, row["note"]]


TABLES = [
    architectures,
    trained,
    language,
    diversity,
    recall,
    burstiness,
    markov_verdicts,
    burstiness_verdicts,
    recall_verdicts,
    bench,
]
