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
LONG, READINGS, CAUSAL = "blended/long", "blended/readings", "blended/training-time"
# By the end of a run's name: its label, and the paper's regime that it is a reading of.
REGIMES = {
    "vanilla": ("vanilla", "vanilla"),
    "blended": ("blended, literal", "blended"),
    "dirichlet": ("blended, c = 0.5", "blended"),
    "shares": ("blended, c = 2", "blended"),
    "noisy": ("noisy", "noisy"),
    "noisy30": ("noisy in 30% of prompts", "noisy"),
}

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


def beside_paper(study: str, cell: str, **where: object) -> str:
    """By default, the measurement is the one that fills the cell."""
    theirs = f"{100 * published(cell.partition('.')[0])[cell]:.2f}".removesuffix("0")
    return f"{score(study, **where or {'paper_cell': cell})} ({theirs})"


def blended() -> Rows:
    tests = [(1, "LC"), (1, "CC"), (1, "R"), (2, "LC"), (2, "QC"), (2, "R"), (2, "GQ")]
    unseen = {(1, "R"), (2, "GQ")}

    def where(setting: int, family: str) -> dict[str, str]:
        experiment = f"unseen-s{setting}" if (setting, family) in unseen else "seen"
        return {"experiment": experiment, "family": family, "metric": "accuracy"}

    def model(run: str, regime: str, setting: int, family: str) -> str:
        cell = f"blended.table{setting + 1}.{regime}.{family}"
        if (setting, family) in unseen:
            cell = f"blended.table4.setting{setting}.{regime}"
        return beside_paper(LONG, cell, predictor=f"s{setting}-{run}", **where(setting, family))

    yield ["setting, family", *(f"{s}, {f}" + ", unseen" * ((s, f) in unseen) for s, f in tests)]
    for run in ("vanilla", "blended", "dirichlet"):
        label, regime = REGIMES[run]
        yield [label, *(model(run, regime, *test) for test in tests)]
    for label, name in (
        ("the Bayes ceiling", "ceiling"),
        ("the ideal learner of literal blending", "ideal"),
        ("the majority label", "majority"),
    ):
        of = partial(score, LONG, predictor=name)
        yield [label, *(of(reference_for=f"s{s}-blended", **where(s, f)) for s, f in tests)]


def ideal_gaps() -> Rows:
    runs = "vanilla", "blended", "dirichlet", "noisy"
    yield ["under its ideal learner", *(REGIMES[run][0] for run in runs)]
    for label, study, setting in (
        ("`set`, setting 1", LONG, "s1"),
        ("`set`, setting 2", LONG, "s2"),
        ("causal, setting 1", CAUSAL, "s1"),
    ):
        of = partial(score, study, metric="accuracy_shortfall")
        yield [label, *(of(predictor=f"{setting}-{run}") for run in runs)]


def readings() -> Rows:
    levels = {"as written": (0.1, 0.2, 0.3), "stacked": (0.1, 0.26, 0.404)}
    tests = [(1, "LC"), (1, "CC"), (2, "LC"), (2, "QC"), (2, "R")]

    def mean_gap(run: str, flips: tuple[float, ...], is_ideal: bool) -> str:
        gaps = []
        for (setting, family), (level, flip) in product(tests, enumerate(flips, 1)):
            name = f"s{setting}-{run}"
            who = {"predictor": "ideal", "reference_for": name} if is_ideal else {"predictor": name}
            ours = picked(READINGS, metric="accuracy", family=family, flip=flip, **who)["value"]
            cell = f"blended.table7.setting{setting}-{family}.{REGIMES[run][1]}-flip{level}0"
            gaps.append(abs(ours.mean() - published("blended")[cell]))
        return f"{100 * sum(gaps) / len(gaps):.1f}"

    yield ["mean gap to Table 7", *(f"noise {name}" for name in levels)]
    for run, (label, _) in REGIMES.items():
        of = partial(mean_gap, run)
        yield [label, *(f"{of(flips, False)} ({of(flips, True)})" for flips in levels.values())]


def causal() -> Rows:
    runs = "vanilla", "blended", "dirichlet"
    yield ["causal, and `set` in brackets", *(REGIMES[run][0] for run in runs)]
    accuracy = {"metric": "accuracy", "experiment": "seen"}
    for label, where in {
        "LC": accuracy | {"family": "LC"},
        "CC": accuracy | {"family": "CC"},
        "R, unseen": accuracy | {"experiment": "unseen-s1"},
        "LC, 30% flipped": accuracy | {"experiment": "noise-s1", "family": "LC", "flip": 0.3},
        "CC, 30% flipped": accuracy | {"experiment": "noise-s1", "family": "CC", "flip": 0.3},
        "mixed contexts with both fitted": {"experiment": "mixture", "category": "Target"},
    }.items():
        of = {run: partial(score, predictor=f"s1-{run}", **where) for run in runs}
        yield [label, *(f"{of[run](CAUSAL)} ({of[run](LONG)})" for run in runs)]


def ceilings() -> Rows:
    tested = {"LC": "s1", "CC": "s1", "QC": "s2", "R": "s2", "GQ": "s2"}
    yield list(tested)
    of = partial(score, LONG, predictor="ceiling", metric="accuracy")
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
            score(LONG, predictor=name, metric="accuracy", **where)
            for name in ("ideal at 0.001", "ideal", "ideal at 0.1")
        )
        yield [f"setting {setting} {regime}, {family}", *scores]


def _by_shots(table: str, corner: str) -> Rows:
    yield [corner, *(f"{shots} shot{'s' * (shots != 1)}" for shots in SHOTS)]
    for name, tasks in TASK_SETS.items():
        cells = (f"arithmetic.{table}.{name}.{shots}shot" for shots in SHOTS)
        yield [f"`{name}`: {tasks}", *(beside_paper("arithmetic", cell) for cell in cells)]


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
    cells = (f"arithmetic.table4.tasks{count}.4shot" for count in counts)
    yield ["the paper's sets", *(beside_paper("arithmetic", cell) for cell in cells)]
    of = partial(score, "arithmetic", experiment="exact_match", split="test")
    yield ["random sets with every b", *(of(predictor=f"random{n}") for n in counts[:-1]), ""]


def four_digits() -> Rows:
    yield ["exact match (%)", "seed", "its own tasks", "a = 5", "the paper", "the selector"]
    of = partial(estimate, "arithmetic/four-digits", experiment="exact_match")
    models = results("arithmetic/four-digits").dropna(subset="seed")[["predictor", "seed"]]
    for run, seed in models.drop_duplicates().astype({"seed": int}).itertuples(index=False):
        name = run.removesuffix("-4shot")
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
    """A column for each reading and model. In a cell, a verdict for each setting or regime."""
    long, readings, causal = (
        pd.read_csv(ROOT / "results" / study / "claims.csv") for study in (LONG, READINGS, CAUSAL)
    )
    best = readings[readings["claim"] != "B4"].replace({"claim": {"B4-stacked": "B4"}})
    columns = {
        "as written": long[~long["variant"].str.endswith("c = 0.5")],
        "the best reading": best[best["variant"].str.endswith("c = 0.5")],
        "causal, as written": causal[causal["variant"].str.endswith("literal")],
        "causal, c = 0.5": causal[causal["variant"].str.endswith("c = 0.5")],
    }

    def cell(rows: pd.DataFrame) -> str:
        if rows["verdict"].nunique() < 2:
            return "".join(rows["verdict"].unique())
        settings = rows["variant"].str.replace(r", (literal|c = 0.5)$", "", regex=True)
        return "<br>".join(settings + ": " + rows["verdict"])

    yield ["claim", "the paper says", *columns]
    for name, says in long.groupby("claim")["says"].first().items():
        yield [name, says, *(cell(rows[rows["claim"] == name]) for rows in columns.values())]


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
        ideal_gaps,
        readings,
        causal,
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
