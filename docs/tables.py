"""Fills the pages' tables from results/: python docs/tables.py

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, and NAME is a function here.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

import pandas as pd

from icl_lab.bench.rows import rounded

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHOTS = (0, 1, 2, 4, 8)
TASK_SETS = {"train1": "all tasks", "train2": "a ≠ 5", "train3": "a, b ≠ 5"}
SPLITS = {"validation": "its own tasks", "test": "a = 5"}

Rows = Iterator[list[str]]


@cache
def results(study: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "results" / study / "results.csv", low_memory=False)


@cache
def published(paper: str) -> "pd.Series[float]":
    path = ROOT / "src/icl_lab/papers" / paper / "published.csv"
    return pd.read_csv(path, index_col="paper_cell")["value"]


def picked(study: str, **where: object) -> pd.DataFrame:
    """One measurement, with a row for each seed."""
    rows = results(study)
    for column, value in where.items():
        rows = rows[rows[column] == value]
    rows = rows.drop_duplicates(subset=list(rows.columns.drop("paper_cell")))
    if rows.empty or rows["seed"].duplicated().any():
        raise ValueError(f"{len(rows)} rows of {study} have {where}")
    return rows


def score(study: str, digits: int = 1, scale: int = 100, **where: object) -> str:
    """The mean over seeds, by default in percent."""
    rows = picked(study, **where)
    return f"{scale * rows['value'].mean():.{digits}f}" + "†" * int(rows["flag"].notna().any())


def beside_paper(cell: str) -> str:
    paper = cell.partition(".")[0]
    theirs = f"{100 * published(paper)[cell]:.2f}".removesuffix("0")
    return f"{score(paper, paper_cell=cell)} ({theirs})"


def blended() -> Rows:
    yield ["trained on LC and CC", "LC", "CC", "R, never seen"]
    for regime in ("vanilla", "blended"):
        cells = f"table2.{regime}.LC", f"table2.{regime}.CC", f"table4.setting1.{regime}"
        yield [regime, *(beside_paper(f"blended.{cell}") for cell in cells)]
    for label, name in (
        ("the Bayes ceiling", "ceiling"),
        ("the ideal learner of blended prompts", "ideal"),
        ("the majority label", "majority"),
    ):
        of = partial(
            score, "blended", predictor=name, reference_for="s1-blended", metric="accuracy"
        )
        seen = [of(experiment="seen", family=family) for family in ("LC", "CC")]
        yield [label, *seen, of(experiment="unseen-s1", family="R")]


def concentration() -> Rows:
    yield ["concentration", "LC", "CC", "R, never seen", "its ideal learner on CC"]
    of = partial(score, "blended/concentration", experiment="pure", metric="accuracy")
    for run in results("blended/concentration").dropna(subset="seed")["predictor"].unique():
        label = run.rpartition("=")[2].replace("null", "literal")
        scores = (of(predictor=run, family=family) for family in ("LC", "CC", "R"))
        yield [label, *scores, of(predictor="ideal", reference_for=run, family="CC")]


def ceilings() -> Rows:
    tested = {"LC": "s1", "CC": "s1", "QC": "s2", "R": "s2", "GQ": "s2"}
    yield list(tested)
    of = partial(score, "blended", predictor="ceiling", metric="accuracy")
    yield [
        of(
            experiment="unseen-s2" if family == "GQ" else "seen",
            family=family,
            reference_for=f"{setting}-vanilla",
        )
        for family, setting in tested.items()
    ]


def assumed_noise() -> Rows:
    yield ["trained on, tested on", "0.001", "0.01", "0.1"]
    for (setting, family), regime in product({1: "R", 2: "GQ"}.items(), ("vanilla", "blended")):
        where = {"experiment": f"unseen-s{setting}", "reference_for": f"s{setting}-{regime}"}
        scores = (
            score("blended", predictor=name, metric="accuracy", **where)
            for name in ("ideal at 0.001", "ideal", "ideal at 0.1")
        )
        yield [f"setting {setting} {regime}, {family}", *scores]


def _by_shots(table: str, corner: str) -> Rows:
    yield [corner, *(f"{shots} shot{'s' * (shots != 1)}" for shots in SHOTS)]
    for name, tasks in TASK_SETS.items():
        cells = (f"arithmetic.{table}.{name}.{shots}shot" for shots in SHOTS)
        yield [f"`{name}`: {tasks}", *map(beside_paper, cells)]


def arithmetic() -> Rows:
    yield from _by_shots("table2", "trained on")
    for label, name, trained in (
        ("the ceiling, which knows that a is 5", "ceiling", "train3"),
        ("the best-fitting task of `train3`", "selector", "train3"),
        ("the best answer without the context", "blind", "train1"),
    ):
        of = partial(score, "arithmetic", experiment="exact_match", split="test", predictor=name)
        yield [label, *(of(reference_for=f"{trained}-{shots}shot") for shots in SHOTS)]


def arithmetic_validation() -> Rows:
    yield ["on its own training tasks", *next(_by_shots("table2", ""))[1:]]
    of = partial(score, "arithmetic", experiment="exact_match", split="validation")
    for name in TASK_SETS:
        yield [f"`{name}`", *(of(predictor=f"{name}-{shots}shot") for shots in SHOTS)]
    best = (of(predictor="ceiling", reference_for=f"train1-{shots}shot") for shots in SHOTS)
    yield ["the ceiling of `train1`", *best]


def arithmetic_probe() -> Rows:
    return _by_shots("table3", "a probe at EOS names the task")


def arithmetic_task_counts() -> Rows:
    counts = (30, 42, 56, 90)
    yield ["4 shots, a = 5", *(f"{count} tasks" for count in counts)]
    yield ["the paper's sets", *(beside_paper(f"arithmetic.table4.tasks{n}.4shot") for n in counts)]
    of = partial(score, "arithmetic", experiment="exact_match", split="test")
    yield ["random sets with every b", *(of(predictor=f"random{n}") for n in counts[:-1]), ""]


def four_digits() -> Rows:
    yield ["exact match (%)", "seed", "its own tasks", "a = 5", "the paper", "the selector"]
    of = partial(estimate, "arithmetic/four-digits", experiment="exact_match")
    models = results("arithmetic/four-digits").dropna(subset="seed")[["predictor", "seed"]]
    for run, seed in models.drop_duplicates().astype({"seed": int}).itertuples(index=False):
        name = run.partition("-")[0]
        scores = (of(predictor=run, seed=seed, split=split) for split in SPLITS)
        theirs = 100 * published("arithmetic")[f"arithmetic.table2.{name}.4shot"]
        selector = of(predictor="selector", reference_for=run, split="test")
        yield [f"`{name}`: {TASK_SETS[name]}", str(seed), *scores, f"{theirs:.1f}", selector]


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


def future_work() -> Rows:
    yield ["study", "run", "its own tasks", "a = 5", "the selector on a = 5"]
    names = "long-operands architectures wide-coefficients three-variables sixteen-shots words"
    for name in names.split():
        study = f"arithmetic/{name}"
        of = partial(score, study, experiment="exact_match")
        link = f"[`{name}`](../results/{study})"
        for run in results(study).dropna(subset="seed")["predictor"].unique():
            scores = (of(predictor=run, split=split) for split in ("validation", "test"))
            selector = of(predictor="selector", reference_for=run, split="test")
            yield [link, f"`{run}`", *scores, selector]
            link = ""


def estimate(study: str, digits: int = 1, scale: int = 100, **where: object) -> str:
    """One measurement of one seed, with its interval."""
    (row,) = picked(study, **where).itertuples()
    value, low, high = (f"{scale * x:.{digits}f}" for x in (row.value, row.ci_low, row.ci_high))
    return f"{value} ({low} to {high})"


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


def _verdicts(paper: str) -> Rows:
    yield ["claim", "the paper says", "verdict"]
    for name, rows in pd.read_csv(ROOT / "results" / paper / "claims.csv").groupby("claim"):
        variants = rows.groupby("verdict", sort=False)["variant"].agg("; ".join)
        found = [
            f"**{verdict}**" + f" ({where})" * (len(variants) > 1)
            for verdict, where in variants.items()
        ]
        yield [str(name), rows["says"].iloc[0], "<br>".join(found)]


def markov_verdicts() -> Rows:
    return _verdicts("markov")


def burstiness_verdicts() -> Rows:
    return _verdicts("burstiness")


def recall_verdicts() -> Rows:
    return _verdicts("recall")


def blended_verdicts() -> Rows:
    return _verdicts("blended")


def arithmetic_verdicts() -> Rows:
    return _verdicts("arithmetic")


def bench() -> Rows:
    folder = ROOT / "results/bench"
    machine = "{processor}, torch {torch}, transformers {transformers}".format_map(
        json.loads((folder / "bench.json").read_text())
    )
    yield [f"measure, on {machine}", "against", "icl-lab", "ratio", "note"]
    for row in pd.read_csv(folder / "bench.csv").fillna({"note": ""}).to_dict("records"):
        figures = (f"{rounded(row[side])} {row['unit']}" for side in ("against", "found"))
        yield [row["measure"], *figures, rounded(row["ratio"]), row["note"]]


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (
        blended,
        concentration,
        ceilings,
        assumed_noise,
        arithmetic,
        arithmetic_validation,
        arithmetic_probe,
        arithmetic_task_counts,
        four_digits,
        future_work,
        architectures,
        trained,
        language,
        diversity,
        recall,
        burstiness,
        markov_verdicts,
        burstiness_verdicts,
        recall_verdicts,
        blended_verdicts,
        arithmetic_verdicts,
        bench,
    )
}


def filled(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in TABLES[found[1]]())
        rule = "|---" * header.count(" |") + "|"
        return "\n".join([f"<!-- table: {found[1]} -->", header, rule, *rows, "<!-- end -->"])

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
